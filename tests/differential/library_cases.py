"""Random steps."""

from tests.differential.program import Step

WEIGHTS: dict[Step, float] = {}
