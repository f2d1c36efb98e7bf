import os

from stepwell import Agent, App, Model


def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return f"It is 17 degrees and foggy in {city}."


def forecaster(tool_calling):
    model = Model(
        "llamacpp:smollm2",
        base_url=os.environ["REAL_MODEL_URL"],
        params={"temperature": 0, "max_tokens": 150},
        tool_calling=tool_calling,
    )
    return Agent(tool_calling, model=model, tools=[get_weather], max_iterations=4)


app = App(agents=[forecaster("native"), forecaster("text")])
