"""Lays out a job's steps from left to right, at a size that stays readable however many there are.

Steps that need the same steps and are needed by the same steps share one box, so a wide fan is one link in and out.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from html import escape
from itertools import pairwise
from math import ceil, sqrt
from statistics import fmean

from django.utils.safestring import SafeString

from schedapp.models.plan import Plan
from schedapp.spec.step import StepSpec

STEP_HEIGHT = 44
_SMALLEST_GROUP = 5
_MOST_LINKS = 60  # Beyond this, a link that other links imply is left out.
_LONGEST_NAME = 28
_MOST_NAMED = 20
_MOST_LINK_OFFSET = 186
_GAP, _COLUMN_GAP, _PADDING, _LANE = 8, 48, 16, 4


@dataclass(frozen=True)
class Node:
    step: StepSpec
    x: float
    y: float
    width: int
    key: int = 0

    @property
    def label(self) -> str:
        name, half = self.step.name, _LONGEST_NAME // 2
        return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"

    @property
    def note(self) -> str:
        step = self.step
        marks: dict[str, object] = {"for each": step.for_each is not None, "each worker": step.on_each_worker}
        marks |= {"sensor": step.sensor, "window": step.window, "past": step.depends_on_past, "cache": step.cache}
        condition = step.when if step.when != "all_success" else next(filter(marks.get, marks), "")
        return " · ".join(filter(None, [step.kind.key, condition]))

    def svg(self) -> str:
        needs = self.step.needs
        label = f"{self.step.name}: {self.note}"
        if needs:
            label += f". Needs {', '.join(needs[:_MOST_NAMED])}"
        if len(needs) > _MOST_NAMED:
            label += f" and {len(needs) - _MOST_NAMED} more"
        return (
            f'<g transform="translate({self.x} {self.y})" data-key="{self.key}"'
            f' role="img" aria-label="{escape(label)}" data-tip>'
            f'<rect width="{self.width}" height="{STEP_HEIGHT}" rx="6"/>'
            f'<text x="12" y="19">{escape(self.label)}</text><text x="12" y="34">{escape(self.note)}</text></g>'
        )


@dataclass(eq=False)
class Box:
    """A step or a group of steps. One without steps is a lane, which carries a box's links through a column."""

    steps: list[StepSpec]
    column: int = 0
    needs: list["Box"] = field(default_factory=list)
    key: int = 0  # runs.js finds a step's links by this. A lane has the key of the box whose links it carries.
    x: float = 0
    y: float = 0
    width: int = 0
    height: int = _LANE

    @property
    def link_y(self) -> float:
        """Where links meet it: near the top of a tall box, so that they are in view with its first steps."""
        return self.y + self.link_offset

    @property
    def link_offset(self) -> float:
        return min(self.height / 2, _MOST_LINK_OFFSET)


class StepGraph:
    def __init__(self, plan: Plan, node: type[Node] = Node, dashed: Collection[tuple[str, str]] = ()) -> None:
        """`dashed` holds links, each as the names of a step and of one that needs it."""
        boxes = _boxes(plan)
        for box in boxes:
            _measure(box, node)
        keys = {step.name: box.key for box in boxes for step in box.steps}
        self._dashed = {(keys[need], keys[name]) for need, name in dashed}
        self.is_simplified = sum(len(box.needs) for box in boxes) > _MOST_LINKS and _drop_implied_links(boxes)
        columns = _columns(boxes)
        self.groups = [box for box in boxes if len(box.steps) > 1]
        self.width, self.height = _arrange(columns)
        self.nodes = [each for box in boxes for each in _nodes(box, node)]
        self.links = [(need, box) for column in columns for box in column for need in box.needs]

    def svg(self) -> SafeString:
        """Build the SVG here, because a template is too slow over 500 steps."""
        lanes, arrivals = defaultdict[int, str](str), []
        for need, box in self.links:
            if box.steps:
                dashes = ' stroke-dasharray="4 3"' if (need.key, box.key) in self._dashed else ""
                arrivals.append(f'<path data-from="{need.key}" data-to="{box.key}" d="{_link(need, box)}"{dashes}/>')
            else:
                lanes[box.key] += f"{_link(need, box)}h{box.width}"
        passing = (f'<path data-from="{key}" d="{path}"/>' for key, path in lanes.items())
        return SafeString("".join([*passing, *arrivals, *(node.svg() for node in self.nodes)]))


def _boxes(plan: Plan) -> list[Box]:
    """Group the steps into boxes, each listed after those that it needs."""
    written = {name: index for index, name in enumerate(plan.steps)}
    alike: dict[object, list[StepSpec]] = defaultdict(list)
    for step in plan.in_order():
        alike[frozenset(step.needs), frozenset(plan.followers[step.name])].append(step)
    boxes, box_of = list[Box](), dict[str, Box]()
    for steps in alike.values():
        steps.sort(key=lambda step: written[step.name])
        for members in [steps] if len(steps) >= _SMALLEST_GROUP else [[step] for step in steps]:
            needs = list(dict.fromkeys(box_of[name] for name in members[0].needs))
            boxes.append(Box(members, max((need.column + 1 for need in needs), default=0), needs, len(boxes)))
            box_of |= {step.name: boxes[-1] for step in members}
    return sorted(boxes, key=lambda box: (box.column, written[box.steps[0].name]))


def _drop_implied_links(boxes: list[Box]) -> bool:
    bits, ancestors, dropped = {box: 1 << index for index, box in enumerate(boxes)}, dict[Box, int](), False
    for box in boxes:
        implied = 0
        for need in box.needs:
            implied |= ancestors[need]
        kept = [need for need in box.needs if not implied & bits[need]]
        dropped |= len(kept) < len(box.needs)
        box.needs, ancestors[box] = kept, implied | sum(bits[need] for need in kept)
    return dropped


def _columns(boxes: list[Box]) -> list[list[Box]]:
    """Sort the boxes into columns, adding lanes until every link spans one column and passes behind no step."""
    columns: list[list[Box]] = [[] for _ in range(boxes[-1].column + 1)]
    routes = {box: [box] for box in boxes}
    for box in boxes:
        columns[box.column].append(box)
        for index, need in enumerate(box.needs):
            route = routes[need]
            for column in range(route[-1].column + 1, box.column):
                route.append(Box([], column, [route[-1]], need.key))
                columns[column].append(route[-1])
            box.needs[index] = route[box.column - need.column - 1]
    return columns


def _arrange(columns: list[list[Box]]) -> tuple[int, int]:
    """Put each box as near as possible to the middle of those that it needs. Return the size of the whole."""
    left = _PADDING
    for column in columns:
        width = max(box.width for box in column)
        wanted = {box: fmean(need.link_y for need in box.needs) if box.needs else 0 for box in column}
        column.sort(key=wanted.__getitem__)
        column[0].y = wanted[column[0]] - column[0].link_offset
        for above, box in pairwise(column):
            box.y = max(wanted[box] - box.link_offset, above.y + above.height + _GAP)
        drift = fmean(box.link_y - wanted[box] for box in column)
        for box in column:
            box.x, box.y, box.width = left, box.y - drift, width
        left += width + _COLUMN_GAP
    top = min(column[0].y for column in columns) - _PADDING
    for box in (box for column in columns for box in column):
        box.y = round(box.y - top)
    return left - _COLUMN_GAP + _PADDING, ceil(max(column[-1].y + column[-1].height for column in columns)) + _PADDING


def _across(box: Box) -> int:
    return min(4, ceil(sqrt(len(box.steps) / 6)))


def _measure(box: Box, kind: type[Node]) -> None:
    nodes = [kind(step, 0, 0, 0) for step in box.steps]
    box.width = max(88, *(24 + max(8 * len(node.label), 7 * len(node.note)) for node in nodes))
    box.height = STEP_HEIGHT
    if len(nodes) > 1:
        box.width = _across(box) * (box.width + _GAP) + _GAP
        box.height = ceil(len(nodes) / _across(box)) * (STEP_HEIGHT + _GAP) + _GAP


def _nodes(box: Box, kind: type[Node]) -> list[Node]:
    if len(box.steps) == 1:
        return [kind(box.steps[0], box.x, box.y, box.width, box.key)]
    across = _across(box)
    pitch = (box.width - _GAP) // across
    corners = ((index % across * pitch, index // across * (STEP_HEIGHT + _GAP)) for index in range(len(box.steps)))
    return [
        kind(step, box.x + _GAP + x, box.y + _GAP + y, pitch - _GAP, box.key)
        for step, (x, y) in zip(box.steps, corners, strict=True)
    ]


def _link(need: Box, box: Box) -> str:
    bend, start, end = box.x - _COLUMN_GAP // 2, need.link_y, box.link_y
    return f"M{need.x + need.width} {start:g}C{bend} {start:g} {bend} {end:g} {box.x - 6} {end:g}h6"
