"""What each worker ran, and when."""

from collections import defaultdict

import altair as alt

from nextpoint.charts import parts
from nextpoint.charts.parts import STATE_COLOURS, TIP, Key
from nextpoint.charts.rulers import Ruler
from nextpoint.charts.text import about, counted
from nextpoint.errors import Conflict
from nextpoint.spec.charts import ChartOptions, Record, Story

MOST_TRIALS = 400
MOST_WORKERS = 32
# By the longest span in seconds that each suits.
CLOCKS = {8: "%H:%M:%S.%L", 600: "%H:%M:%S", 86_400: "%H:%M", 8 * 86_400: "%a %H:%M", float("inf"): "%b %d"}


def timeline(story: Story, options: ChartOptions) -> alt.TopLevelMixin:
    asked = [record for record in story.records if record.source != "manual"]
    if not asked:
        raise Conflict("No worker has asked for a trial yet.")
    by_worker: dict[str, list[Record]] = defaultdict(list)
    for record in reversed(asked[-MOST_TRIALS:]):
        by_worker[record.worker or "unnamed"].append(record)
    # By length first, so that gpu-10 follows gpu-9.
    workers = sorted(list(by_worker)[:MOST_WORKERS], key=lambda worker: (len(worker), worker))
    bars = [bar for row, worker in enumerate(workers) for bar in _bars(story, by_worker[worker][::-1], row)]

    seconds = (max(bar["end"] for bar in bars) - min(bar["start"] for bar in bars)) / 1000
    clock = next(clock for span, clock in CLOCKS.items() if seconds <= span)
    axis = alt.Axis(title="Time", format=clock, tickCount=max(options.width // 110, 3), labelOverlap=True)
    height = min(max(parts.HEIGHT, 16 * len(workers)), 64 * len(workers))
    chart = Key(parts.colours_of(bars, STATE_COLOURS), options.width).marks(bars)
    drawn = chart.mark_rect(cornerRadius=2, fillOpacity=0.85, minBandSize=1).encode(
        x=alt.X("start", type="temporal", axis=axis),
        x2="end",
        y=Ruler.of_choices("", workers).y("top", height, reverse=True, title=None, ticks=False, domain=False),
        y2="bottom",
        tooltip=TIP,
    )
    shown = (
        counted(len(bars), "trial") if len(bars) == len(asked) else f"The last {len(bars):,} of {len(asked):,} trials"
    )
    note = f"{shown} on {counted(len(workers), 'worker')}, each from its ask to its tell."
    return parts.single([drawn], "Workers", note, options.width, height)


def _bars(story: Story, records: list[Record], row: int) -> list[parts.Row]:
    """One worker's trials. Those that overlap share the worker's row in lanes."""
    free_from: list[float] = []
    lanes = []
    for record in records:
        lane = next((lane for lane, free in enumerate(free_from) if free <= record.started), len(free_from))
        free_from[lane : lane + 1] = [record.ended or story.now]
        lanes.append(lane)
    thickness = 0.7 / len(free_from)
    # A trial that took no time would otherwise not be seen.
    least = (max(free_from) - records[0].started) / 400
    return [
        {
            "start": 1000 * record.started,
            "end": 1000 * max(record.ended or story.now, record.started + least),
            "top": row - 0.35 + lane * thickness,
            "bottom": row - 0.35 + (lane + 0.9) * thickness,
            "kind": record.state,
            **about(story, record),
        }
        for record, lane in zip(records, lanes, strict=True)
    ]
