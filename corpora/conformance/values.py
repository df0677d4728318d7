"""Edge-case and random inputs."""

from dataclasses import dataclass
from random import Random

EDGES = 24


def pack(size: int, values: list[int]) -> bytes:
    return b"".join((value % (1 << 8 * size)).to_bytes(size, "little") for value in values)


@dataclass(frozen=True)
class Float:
    exponent_bits: int
    fraction_bits: int

    @property
    def bits(self) -> int:
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def top(self) -> int:
        return (1 << self.exponent_bits) - 1

    @property
    def bias(self) -> int:
        return self.top // 2

    def edge(self, index: int) -> int:
        """Zeros, infinities, NaNs and the ends of each range; `index` is below EDGES."""
        unit = 1 << self.fraction_bits
        infinity, one = self.top * unit, self.bias * unit
        finite = [0, 1, unit - 1, unit, one - unit, one - 1, one, one + 1, infinity - 1]
        others = [infinity, infinity | 5 % unit, infinity | unit // 2 | unit // 8 | 3]
        return (finite + others)[index // 2] | index % 2 << self.bits - 1

    def between(self, random: Random, lowest: int, highest: int) -> int:
        """Of either sign, with a biased exponent in [lowest, highest]."""
        upper = random.getrandbits(1) << self.exponent_bits | random.randint(lowest, highest)
        return upper << self.fraction_bits | random.getrandbits(self.fraction_bits)

    def awkward(self, random: Random) -> int:
        """With any exponent, leaning towards ties, subnormals and the ends of narrower types."""
        reach = min(self.bias, random.choice([1, 3, 10, 30, 66, 152]))
        near_one = (self.bias - reach, self.bias + reach)
        value = self.between(random, *random.choice([(0, self.top), (0, 2)] + [near_one] * 6))
        low_bits = (1 << random.randint(0, self.fraction_bits)) - 1
        return random.choice([value & ~low_bits, value | low_bits, value, value])

    def any(self, random: Random) -> int:
        return self.edge(random.randrange(EDGES)) if random.randrange(8) == 0 else self.awkward(random)


@dataclass(frozen=True)
class Integer:
    bits: int

    def edge(self, index: int) -> int:
        value = [0, 1, 2, 7, 15, 16, 31, 32, 63, 64, 255, 1 << self.bits - 1][index // 2]
        return (~value if index % 2 else value) % (1 << self.bits)

    def awkward(self, random: Random) -> int:
        if random.randrange(4) == 0:
            return random.randrange(70)
        value = random.getrandbits(self.bits - random.choice([0, random.randrange(self.bits) // 2]))
        return random.choice([value, ~value]) % (1 << self.bits)


E4M3 = Float(4, 3)
E5M2 = Float(5, 2)
F16 = Float(5, 10)
BF16 = Float(8, 7)
F32 = Float(8, 23)
F64 = Float(11, 52)
