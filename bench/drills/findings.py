"""What a drill saw, and which promises it found broken."""

from dataclasses import dataclass, field


@dataclass
class Findings:
    title: str
    lines: list[str] = field(default_factory=list)
    broken: list[str] = field(default_factory=list)

    def note(self, figure: str) -> None:
        self.lines.append(f"      {figure}")

    def promise(self, kept: bool, figure: str) -> None:
        self.lines.append(f"{'ok  ' if kept else 'FAIL'}  {figure}")
        if not kept:
            self.broken.append(figure)

    def __str__(self) -> str:
        return "\n  ".join([self.title, *self.lines])
