"""Estimates of the area and the delay of a plan, on an iCE40."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from .adder_graph import ONE, AdderGraph, Bit
from .adder_plan import AdderPlan
from .bit_heap import count_full_adders

# Delays in nanoseconds: an adder's LUT with its routing, one carry cell, and an inverter
LUT_DELAY, CARRY_DELAY, INVERTER_DELAY = 1.3, 0.15, 1.0


def estimate_cell_count(plan: AdderPlan) -> int:
    """Estimate the logic cells of ``plan``. A cell is a LUT, a carry and a flip-flop."""
    count, inverters = _count_cells_and_inverters(plan.graph, plan.outputs)
    return count + len(inverters) - plan.unchained_column_count


def estimate_layer_cell_count(
    shared: AdderGraph, plans: Iterable[tuple[AdderPlan, Sequence[int]]]
) -> int:
    """Estimate the logic cells of the ``shared`` adders and of the ``plans`` that read them.

    Each plan comes with the shared wire for each of its input wires. An inverter counts once.
    """
    count, inverters = _count_cells_and_inverters(shared, range(2, 2 * len(shared.levels), 2))
    for plan, wires in plans:
        graph = plan.graph.copy()
        graph.flipped[: len(wires)] = [shared.flipped[wire] for wire in wires]
        plan_count, plan_inverters = _count_cells_and_inverters(graph, plan.outputs)
        shared_inverters = [(wires[x], stage) for x, stage in plan_inverters if x < len(wires)]
        inverters.update(shared_inverters)
        count += plan_count + len(plan_inverters) - len(shared_inverters)
        count -= plan.unchained_column_count
    return count + len(inverters)


def _count_cells_and_inverters(
    graph: AdderGraph, outputs: Iterable[Bit]
) -> tuple[int, set[tuple[int, int]]]:
    """Return the cell count without inverters, and the wire and the stage of each inverter."""
    adders, flipped, pipelined = graph.adders, graph.flipped, graph.cuts
    count, inverters = 0, set()
    reader_stages = [0] * len(flipped)  # for each wire, a mask of the stages that read it
    last_stage_mask = 1 << graph.last_stage
    for bit in outputs:
        reader_stages[bit >> 1] = last_stage_mask
    for a, b, carry, first, inverted, stage in reversed(adders):
        chained, top, stage_mask = len(a) > 1, first + len(a), 1 << stage
        if not any(reader_stages[first : top + 1]):  # synthesis removes it
            continue
        if chained:
            count -= not reader_stages[top]
            # A carry needs one cell to enter a chain and one to leave it. A column with two
            # constants is optimised away, and the resulting chain break costs a cell.
            count += len(a) + 1 + (carry > ONE or min(a[0], b[0]) <= ONE)
            count += sum(higher <= ONE for higher in map(max, a, b, strict=False))
        else:
            count += 1 + bool(reader_stages[first])
        for bit in (*a, *b, carry):
            reader_stages[bit >> 1] |= stage_mask
            if chained and bit > ONE and flipped[bit >> 1] != inverted ^ bit & 1:
                inverters.add((bit >> 1, stage))
        for wire in range(first, top + 1) if pipelined else ():
            if reader_stages[wire] > stage_mask:
                # The first register shares the cell of a LUT that feeds nothing else.
                has_lut = wire < top or not chained or bool(flipped[top]) != inverted
                count += (
                    reader_stages[wire].bit_length()
                    - 1
                    - stage
                    - (has_lut and not reader_stages[wire] & stage_mask)
                )
    carries = [(x.carry >> 1, x.stage) for x in adders if x.chained and x.carry > ONE]
    count += len(carries) - len(set(carries))  # see AdderGraph.get_carry_penalty
    inputs = reader_stages[1 : adders[0].first] if adders and pipelined else ()
    return count + sum(mask.bit_length() - 1 for mask in inputs if mask), inverters


def estimate_min_cell_count(products: AdderPlan) -> int:
    """Estimate a lower bound on the cells of ``products`` after its heap is compressed."""
    full_adder_counts, _ = count_full_adders(products.heap)
    chain_ends = sum(abs(need - below) for below, need in pairwise([0, *full_adder_counts]))
    existing_cells = sum(len(adder.a) + 1 + adder.chained for adder in products.graph.adders)
    return existing_cells + sum(full_adder_counts) + chain_ends


def estimate_delay(plan: AdderPlan) -> float:
    """Estimate the critical path of ``plan`` in nanoseconds, over all pipeline stages."""
    # Stages are spaced so far apart that a signal from an earlier stage is never critical.
    stage_period, max_delay, flipped = 1e6, LUT_DELAY, plan.graph.flipped
    arrival_times = [0.0] * len(flipped)
    for a, b, carry, first, inverted, stage in plan.graph.adders:
        chained, start = len(a) > 1, stage * stage_period
        time = start
        for wire, operands in enumerate([(carry,), *zip(a, b, strict=True)], first - 1):
            for bit in operands:
                arrival = arrival_times[bit >> 1]
                if chained and bit > ONE and flipped[bit >> 1] != inverted ^ bit & 1:
                    arrival = max(arrival, start) + INVERTER_DELAY
                if arrival > time:
                    time = arrival
            if wire >= first:
                arrival_times[wire] = time + LUT_DELAY
            time += CARRY_DELAY * chained
        arrival_times[first + len(a)] = time + LUT_DELAY
        max_delay = max(max_delay, time + LUT_DELAY - start)
    return max_delay
