"""Why a point was chosen, in words."""

from nextpoint.charts.text import counted
from nextpoint.spec.rationale import Rationale, Search

SEARCHES: dict[Search, str] = {
    "global": "Chosen where the search found the acquisition ({}) highest",
    "local": "Chosen to refine a good result, where the acquisition ({}) was highest in a region around it",
    "drawn": "One of many points asked for at once, drawn at random in proportion to the acquisition ({})",
    "lonely": "Chosen to explore, far from other trials, since the acquisition ({}) promised nothing new",
    "fidelity": "Among the most promising points, this point and fidelity taught most for their cost ({})",
    "check": "Run at the target fidelity, to check the point that seemed best",
}
# In percent of the highest value on its slices. Below this, the point is visibly off the peak.
NEAR_PEAK = 50


def reason(rationale: Rationale | None) -> str:
    if rationale is None:
        return "No reason was recorded when this trial was chosen."
    words = SEARCHES[rationale["search"]].format(rationale["acquisition"])
    words += f", given {counted(rationale['pending'], 'pending point')}." if rationale["pending"] else "."
    if rationale["spaced"]:
        words += " Better points lay too near a pending one."
    elif rationale["worth"] is not None and rationale["worth"] < NEAR_PEAK:
        words += " The search did not reach the higher values on these slices."
    return words + " The acquisition is as it was recorded then." * bool(rationale["lines"])
