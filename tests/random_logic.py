"""Random expressions and memories, for circuits that nobody designed."""

import operator

from amaranth.hdl import Cat, Const, Mux, Shape
from amaranth.lib.memory import Memory

WIDTHS = [1, 1, 2, 3, 7, 8, 12, 16, 31, 32, 33, 63, 64, 65, 100]
BINARY = [
    *(operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor),
    *(operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge),
]


def shape(rng):
    return Shape(rng.choice(WIDTHS), rng.random() < 0.5)


def saturate(value, width):
    kept, top = value[:width].as_signed(), (1 << min(width, len(value)) - 1) - 1
    return Mux(kept != value, Mux(value[-1], Const(~top, kept.shape()), top), kept)


def expression(rng, pool, depth=2):
    if depth == 0:
        if rng.random() < 0.15:
            return Const(rng.choice([0, 1, -1, rng.getrandbits(100)]), shape(rng))
        return rng.choice(pool)
    a, b, c = (expression(rng, pool, rng.randrange(depth)) for _ in range(3))
    low = rng.randrange(len(a))
    return rng.choice(
        [
            *[lambda: rng.choice(BINARY)(a, b)] * 6,
            lambda: rng.choice([operator.neg, operator.invert, abs])(a),
            lambda: rng.choice([a.any, a.all, a.xor, a.bool, a.as_signed, a.as_unsigned])(),
            lambda: a[low : rng.randint(low + 1, len(a))],
            lambda: Cat(a, b, c[:3]),
            lambda: Mux(c[0], a, b),
            lambda: saturate(a, rng.choice(WIDTHS)),
            lambda: a << b[:3],
            lambda: a >> b[:7],
            # Of a signal only: past an expression's top bit, Amaranth's simulator reads junk.
            lambda: pool[0].bit_select(b[:5], rng.randint(1, 9)),
            lambda: a.matches("".join(rng.choices("01---", k=len(a)))),
        ]
    )()


def add_memory(rng, m, pool):
    width, depth = rng.choice([4, 16, 48, 96]), rng.choice([1, 2, 4])
    init = [rng.getrandbits(width) for _ in range(depth)]
    m.submodules += (memory := Memory(shape=width, depth=depth, init=init))
    writer = memory.write_port(granularity=rng.choice([None, width // 4]))
    readers = [
        memory.read_port(domain="comb"),
        memory.read_port(transparent_for=[writer] * rng.randrange(2)),
    ]
    ports = [writer.addr, writer.data, writer.en, readers[0].addr, readers[1].addr, readers[1].en]
    m.d.comb += [port.eq(expression(rng, pool, 1)) for port in ports]
    pool += [reader.data for reader in readers]
    return memory.data[depth - 1]
