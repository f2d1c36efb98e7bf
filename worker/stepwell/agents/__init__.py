"""What users write: apps, agents, models, tools and hooks."""
