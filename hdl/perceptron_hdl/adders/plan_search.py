"""A seeded search for the plan with the lowest cost in logic cells and delay."""

from dataclasses import replace
from random import Random

from ..pipeline_schedule import distribute_cuts
from .adder_plan import AdderPlan, PlanChoices, WeightedSum, plan_final_sum, plan_products
from .bit_heap import DelayCostWeight
from .cost_model import estimate_cell_count, estimate_delay, estimate_min_cell_count
from .signed_digits import list_alternative_digits

MAX_ITERATIONS = 2500
DELAY_EXPONENT = 0.2  # a plan that is 5% slower must be 1% smaller
PRUNING_MARGIN = 3  # a candidate whose lower bound is this many cells higher is discarded


def find_smallest_plan(weighted_sum: WeightedSum, effort: int, max_depth: int | None) -> AdderPlan:
    """Return the best plan found for ``weighted_sum``.

    ``effort`` bounds the total cells of all evaluated plans; 0 returns the default plan. The search
    is simulated annealing: each iteration mutates one choice, and accepts it unless the cost rises
    by more than a tolerance, which decays from about one cell to 0.

    ``max_depth`` is the number of adder levels that a pipeline's schedule has reserved. With None,
    the search is free to change the depth, and to move the cuts.
    """
    choices = PlanChoices(weighted_sum.inputs.cuts)
    movable_cut_count = 0 if max_depth else len(choices.cuts)
    products = plan_products(weighted_sum, choices)
    best = plan = plan_final_sum(products, choices)
    size = estimate_cell_count(plan) if effort else 0
    if not (iteration_count := min(effort // (size + 1), size * size // 3, MAX_ITERATIONS)):
        return plan

    rng = Random(0)
    best_cost = cost = _compute_cost(plan, max_depth)
    for remaining in range(iteration_count, 0, -1):
        if plan.digits and rng.random() < 0.65:
            candidate = _mutate_products(choices, plan, movable_cut_count, rng)
            candidate_products = plan_products(weighted_sum, candidate)
            if (
                estimate_min_cell_count(candidate_products)
                >= estimate_min_cell_count(products) + PRUNING_MARGIN
            ):
                continue
        else:
            candidate, candidate_products = _mutate_final_sum(choices, plan, rng), products
        candidate_plan = plan_final_sum(candidate_products, candidate)
        tolerance = rng.expovariate(iteration_count / remaining) / size
        if (candidate_cost := _compute_cost(candidate_plan, max_depth)) <= cost * (1 + tolerance):
            choices, products, plan, cost = (
                candidate,
                candidate_products,
                candidate_plan,
                candidate_cost,
            )
            if cost < best_cost:
                best, best_cost = plan, cost
    return best


def _compute_cost(plan: AdderPlan, max_depth: int | None) -> float:
    excess_levels = max(plan.graph.depth - max_depth, 0) if max_depth else 0
    cost = estimate_cell_count(plan) * estimate_delay(plan) ** DELAY_EXPONENT
    return float(cost * (1 + excess_levels))


def _mutate_products(
    choices: PlanChoices, plan: AdderPlan, movable_cut_count: int, rng: Random
) -> PlanChoices:
    """Change the digits of one odd factor, the delay weight of its sum, or the cuts."""
    odd, draw = rng.choice([*plan.digits]), rng.random()
    if draw < 0.05 and movable_cut_count:
        depth = plan.graph.depth + rng.randint(-1, 1)
        return replace(choices, cuts=distribute_cuts(depth, movable_cut_count))
    if draw < 0.2:
        delay_weight = DelayCostWeight(
            rng.choice([-1, 0.05, 0.15, 0.3, 0.6, 1.1])
        )  # with −1, nothing is added
        return replace(choices, delay_weights={**choices.delay_weights, odd: delay_weight})
    digits = rng.choice(list_alternative_digits(odd, plan.digits))
    return replace(choices, digits={**plan.digits, odd: digits})


def _mutate_final_sum(choices: PlanChoices, plan: AdderPlan, rng: Random) -> PlanChoices:
    """Change the delay weight at one level of the total, in one column or in all."""
    default, overrides = choices.delay_weights.get(1, DelayCostWeight())
    level, columns = rng.randrange(plan.graph.depth), range(len(plan.total))
    if rng.random() < 0.7:
        row = {**overrides.get(level, {}), rng.choice(columns): rng.gauss(default, 1.5)}
    else:
        row = dict.fromkeys(columns, 1.2 * rng.random() ** 2)
    return replace(
        choices,
        delay_weights={
            **choices.delay_weights,
            1: DelayCostWeight(default, {**overrides, level: row}),
        },
    )
