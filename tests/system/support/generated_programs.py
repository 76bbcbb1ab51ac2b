"""Random programs that use every kind of control flow, and always end."""

import random

PRELUDE = """
class Guard:
    def __init__(self, swallow): self.swallow = swallow
    def __enter__(self): return self
    def __exit__(self, kind, *_): return self.swallow and kind is not GeneratorExit
    async def __aenter__(self): await Pause()
    async def __aexit__(self, kind, *_): return self.swallow and kind is not GeneratorExit
    def __add__(self, other): return other // (other % 7)
    def __bool__(self): return bool(self.swallow)
    @property
    def value(self): return self.swallow

class Child(Guard):
    def __init__(self, swallow): super().__init__(swallow)
    def __del__(self): self.swallow = None

class Countdown:
    def __init__(self, left): self.left = left
    def __iter__(self): return self
    def __next__(self):
        self.left -= 1
        if self.left < 0: raise StopIteration
        return self.left

class Pause:
    def __await__(self): yield 0

def drive(work, s):
    try:
        work.send(None)
        for turn in range(s % 5):
            work.throw(KeyError()) if (s + turn) % 7 == 0 else work.send(None)
        if s % 3 == 0: work.throw(GeneratorExit())
    except (Exception, GeneratorExit):
        pass
    for _ in range(100):
        try: return work.close()
        except Exception: pass

def plain0(s, depth): return s % 3
def generator0(s, depth): yield s; yield depth
async def coroutine0(s, depth): await Pause()
async def stream0(s, depth): yield s; await Pause(); yield depth
"""

KINDS = ["plain", "generator", "coroutine", "stream"]


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.kind = "plain"
        self.number = 0

    def call(self, kind):
        return f"{kind}{self.random.randrange(self.number)}(s + 1, depth - 1)"

    def condition(self):
        bit = f"s & {1 << self.random.randrange(2, 10)}"
        other = f"s % {self.random.randrange(2, 40)}"
        return self.random.choice(
            [
                *[bit, other, f"not {other}", f"{bit} and {other}", f"{bit} or not {other}"] * 2,
                f"100 < s % 999 < {self.random.randrange(999)}",
                f"(None if {bit} else s) is None",
                f"Guard({bit})",
            ]
        )

    def simple(self, in_loop):
        test = self.condition()
        choices = [
            *["s = (s * 75 + 74) % 65537"] * 6,
            "pass",
            f"s += 1 if {test} else 2",
            f"s += abs(({test}) and 1 or 2)",
            "s += 1 // (s % 11)",
            "s += Guard(s) + s",
            "s += Child(s).value % 2",
            f"s += len([n for n in range(s % 4) if {test}])",
            "s += any(n == 1 for n in range(s % 4))",
            "s += max(*(n for n in (1, 2)), key=lambda n: -n)",
            "s += next(n for n in (() if s % 9 == 0 else 5 if s % 9 == 1 else [1]))",
            f"assert {test}",
            f"if {test}: raise KeyError(s)",
            f"if {test}: return" + (" s" if self.kind != "stream" else ""),
            f"if depth > 0: {self.call('plain')}",
            f"if depth > 0: drive({self.call(self.random.choice(KINDS[1:3]))}, s)",
        ]
        if in_loop:
            choices += [f"if {test}: break", f"if {test}: continue"] * 2
        if self.kind == "plain":
            choices.append(f"if depth > 0 and {test}: plain{self.number}(s + 1, depth - 1)")
        if self.kind == "generator":
            choices += ["yield s", "yield from (1, 2)", "yield from Countdown(s % 2)"] * 2
            choices += [f"if depth > 0: yield from {self.call('generator')}"] * 2
        if self.kind in KINDS[2:]:
            choices += ["await Pause()", f"if depth > 0: await {self.call('coroutine')}"] * 3
        if self.kind == "stream":
            choices += ["yield s"] * 4
        return [self.random.choice(choices)]

    def compound(self, room, in_loop):
        def block(head, loop=in_loop, first=()):
            return [head, *("    " + line for line in [*first, *self.block(room - 1, loop)])]

        def perhaps(head):
            return block(head) if self.random.random() < 0.4 else []

        turns = f"turns{room}"
        sources = ["range(s % 4)", "(1, 2)", "[s]", "Countdown(2)", self.call("generator")]
        choices = [
            *[lambda: block(f"if {self.condition()}:") + perhaps("elif s & 2:") + perhaps("else:")]
            * 3,
            *[lambda: block(f"for _ in {self.random.choice(sources)}:", True) + perhaps("else:")]
            * 2,
            lambda: [f"{turns} = 3", *block(f"while {turns} > 0:", True, [f"{turns} -= 1"])],
            lambda: [
                f"{turns} = 3",
                *block("while True:", True, [f"{turns} -= 1", f"1 / {turns}"]),
            ],
            lambda: block("try:")
            + perhaps("except KeyError as error:")
            + block("except Exception:")
            + self.random.choice([[], ["    if s % 3 == 0: raise"]])
            + perhaps("else:"),
            lambda: block("try:") + block("finally:", False),
            lambda: block("with Guard(s & 8):"),
            lambda: [
                "match [s % 3, s % 2]:",
                *(
                    "    " + line
                    for line in block("case [0, _] | [_, 0] if s & 4:") + perhaps("case _:")
                ),
            ],
            lambda: ["if s & 16:", *["    s += depth * 2 + 1"] * 40],  # needs EXTENDED_ARG
        ]
        if self.kind in KINDS[2:]:
            choices.append(lambda: block("async with Guard(s & 8):"))
            choices.append(lambda: block(f"async for _ in {self.call('stream')}:", True))
        return self.random.choice(choices)()

    def block(self, room, in_loop):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            nests = room > 0 and self.random.random() < 0.5
            lines += self.compound(room, in_loop) if nests else self.simple(in_loop)
        return lines

    def function(self, kind, number):
        self.kind, self.number = kind, number
        head = f"{'async ' if kind in KINDS[2:] else ''}def {kind}{number}(s, depth):"
        body = self.compound(3, False) + self.block(2, False)
        if kind in ("generator", "stream"):
            body.append("yield s")
        return [head, *("    " + line for line in body)]


def program(seed, rounds=80):
    """Its main() runs each function often enough that branches become hot."""
    writer = Writer(seed)
    lines = ["import sys", "sys.unraisablehook = id", PRELUDE]
    for number in (1, 2):
        for kind in KINDS:
            lines += writer.function(kind, number)
    lines += [
        "def main():",
        f"    for s in range(1, {rounds} * 397, 397):",
        "        try: plain2(s, 2)",
        "        except Exception: pass",
        "        drive(generator2(s, 1), s)",
        "        drive(coroutine2(s, 1), s)",
    ]
    return "\n".join(lines) + "\n"
