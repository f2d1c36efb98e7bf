import os

from stepwell import Agent, App, Hooks, Model


def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return f"It is 17 degrees and foggy in {city}."


class OneRoundOfTools(Hooks):
    """While it is offered a native tool, this small model repeats its call and never answers."""

    def before_model(self, ctx, request):
        if ctx.iteration > 1:
            request.tools = []


def forecaster(tool_calling, *hooks):
    model = Model(
        "llamacpp:smollm2",
        base_url=os.environ["REAL_MODEL_URL"],
        params={"temperature": 0, "max_tokens": 150},
        tool_calling=tool_calling,
    )
    return Agent(tool_calling, model=model, tools=[get_weather], hooks=hooks, max_iterations=4)


app = App(agents=[forecaster("native", OneRoundOfTools()), forecaster("text")])
