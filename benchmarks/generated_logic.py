"""Arithmetic and control logic as and-inverter graphs, in several structures each."""

from functools import reduce
from random import Random
from string import ascii_lowercase

from perceptron_sim.logic.aig import FALSE, TRUE, Aig


def create_operands(bits: int, names: str = "ab") -> tuple[Aig, list[list[int]]]:
    aig = Aig()
    return aig, [[aig.input(f"{name}[{i}]") for i in range(bits)] for name in names]


def set_outputs(aig: Aig, literals: list[int]) -> Aig:
    aig.outputs = {f"y[{i}]": literal for i, literal in enumerate(literals)}
    return aig


def add_ripple_carry(aig: Aig, a: list[int], b: list[int], carry: int) -> list[int]:
    sums = []
    for x, y in zip(a, b, strict=True):
        half_sum = aig.xor(x, y)
        sums.append(aig.xor(half_sum, carry))
        carry = aig.or_(aig.and_(x, y), aig.and_(half_sum, carry))
    return [*sums, carry]


def add_kogge_stone(aig: Aig, a: list[int], b: list[int], carry: int) -> list[int]:
    half_sum = list(map(aig.xor, a, b, strict=False))
    generate, propagate, span = [carry, *map(aig.and_, a, b, strict=False)], [FALSE, *half_sum], 1
    while span < len(generate):
        generate[span:] = map(
            aig.or_,
            generate[span:],
            list(map(aig.and_, propagate[span:], generate, strict=False)),
            strict=False,
        )
        propagate[span:] = list(map(aig.and_, propagate[span:], propagate, strict=False))
        span *= 2
    return [*map(aig.xor, half_sum, generate, strict=False), generate[-1]]


def add_carry_select(aig: Aig, a: list[int], b: list[int], carry: int) -> list[int]:
    sums: list[int] = []
    for start in range(0, len(a), 4):
        high, low = (add_ripple_carry(aig, a[start:][:4], b[start:][:4], c) for c in (TRUE, FALSE))
        *block, carry = (aig.mux(carry, x, y) for x, y in zip(high, low, strict=True))
        sums += block
    return [*sums, carry]


def build_adder(bits: int, structure=add_ripple_carry) -> Aig:
    aig, (a, b) = create_operands(bits)
    return set_outputs(aig, structure(aig, a, b, aig.input("cin")))


def build_parity(count: int, *, tree: bool = True) -> Aig:
    aig, (a,) = create_operands(count, "a")
    Random(count).shuffle(a)
    return set_outputs(aig, [aig.xor_all(a) if tree else reduce(aig.xor, a)])


def build_equality(bits: int, *, by_subtracting: bool = False) -> Aig:
    aig, (a, b) = create_operands(bits)
    difference = add_ripple_carry(aig, a, [x ^ 1 for x in b], TRUE)[:-1]
    return set_outputs(
        aig, [aig.or_all(difference if by_subtracting else map(aig.xor, a, b, strict=False)) ^ 1]
    )


def build_multiplier(bits: int) -> Aig:
    aig, (a, b) = create_operands(bits)
    product, row = [], [FALSE] * bits
    for y in b:
        low, *row = add_ripple_carry(aig, row, [aig.and_(x, y) for x in a], FALSE)
        product.append(low)
    return set_outputs(aig, product + row)


def build_rotator(stages: int) -> Aig:
    aig, (a,) = create_operands(1 << stages, "a")
    for stage in range(stages):
        select = aig.input(f"by[{stage}]")
        a = [aig.mux(select, a[i - (1 << stage)], x) for i, x in enumerate(a)]
    return set_outputs(aig, a)


def build_alu(bits: int) -> Aig:
    aig, (a, b) = create_operands(bits)
    low, high = aig.input("op[0]"), aig.input("op[1]")
    sums = add_kogge_stone(aig, a, [aig.xor(x, low) for x in b], low)[:-1]
    logic = [aig.mux(low, aig.or_(x, y), aig.and_(x, y)) for x, y in zip(a, b, strict=True)]
    result = [aig.mux(high, x, y) for x, y in zip(logic, sums, strict=True)]
    return set_outputs(aig, [*result, aig.or_all(result) ^ 1])


def build_divider(bits: int) -> Aig:
    aig, (a, b) = create_operands(bits)
    quotient, remainder = [], [FALSE] * bits
    for x in reversed(a):
        shifted = [x, *remainder]
        *difference, fits = add_ripple_carry(aig, shifted, [*(y ^ 1 for y in b), TRUE], TRUE)
        remainder = [aig.mux(fits, *pair) for pair in zip(difference, shifted, strict=True)][:-1]
        quotient.insert(0, fits)
    return set_outputs(aig, quotient + remainder)


def build_sorter(word_count: int, bits: int) -> Aig:
    aig, words = create_operands(bits, ascii_lowercase[:word_count])
    for stage in range(word_count):
        for index in range(stage % 2, word_count - 1, 2):
            a, b = words[index : index + 2]
            swap = add_ripple_carry(aig, a, [x ^ 1 for x in b], FALSE)[-1]
            words[index] = [aig.mux(swap, y, x) for x, y in zip(a, b, strict=True)]
            words[index + 1] = [aig.mux(swap, x, y) for x, y in zip(a, b, strict=True)]
    return set_outputs(aig, [x for word in words for x in word])


def build_priority_encoder(bits: int) -> Aig:
    aig, (requests,) = create_operands(1 << bits, "a")
    code = [FALSE] * bits
    for index, request in enumerate(requests):
        code = [aig.mux(request, index >> i & 1, x) for i, x in enumerate(code)]
    return set_outputs(aig, code)


def build_crc(bits: int) -> Aig:
    """One CRC-16-CCITT update with ``bits`` data bits."""
    aig, (state,) = create_operands(16, "s")
    for index in range(bits):
        feedback = aig.xor(state[-1], aig.input(f"d[{index}]"))
        shifted = enumerate([FALSE, *state[:-1]])
        state = [aig.xor(x, feedback) if 0x1021 >> i & 1 else x for i, x in shifted]
    return set_outputs(aig, state)


def build_random_pla(input_count: int, output_count: int, cube_count: int) -> Aig:
    aig, (a,) = create_operands(input_count, "a")
    random = Random(input_count)
    cubes = [
        aig.and_all(x ^ random.getrandbits(1) for x in random.sample(a, random.randint(3, 7)))
        for _ in range(cube_count)
    ]
    sums = [aig.or_all(random.sample(cubes, cube_count // 5)) for _ in range(output_count)]
    return set_outputs(aig, sums)


def build_random_table(input_count: int, output_count: int) -> Aig:
    aig, (a,) = create_operands(input_count, "a")
    random = Random(input_count)
    columns = (random.choices((False, True), k=1 << input_count) for _ in range(output_count))
    return set_outputs(aig, [aig.add_truth_table(a, column) for column in columns])
