"""How long a bisection's steps have taken, and so how long the rest will."""

from statistics import fmean

from repro.output import format_time_left


class Pace:
    def __init__(self) -> None:
        self.runs: list[float] = []
        self.builds: list[float] = []
        self.waits: list[float] = []
        """For each version's environment, which is less than a build if that began earlier."""

    def runs_outlast_builds(self) -> bool:
        return bool(self.runs and self.builds) and fmean(self.runs) > max(self.builds)

    def format_outlook(self, versions: int, repeats: int) -> str:
        """With so many first runs and second runs to go."""
        count = versions + repeats
        steps = f"about {count} runs to go" if count > 1 else "1 run to go"
        if not self.runs:
            return steps
        seconds = count * fmean(self.runs) + versions * fmean(self.waits or [0])
        return f"{steps}, {format_time_left(seconds)}"
