"""What a test may expect of this CPU. The engine chooses a product's method by its time there, so
a precision rounds other products on other CPUs."""

from pathlib import Path

import pytest

WORDS = set(Path("/proc/cpuinfo").read_text().split())

# Intel's CPUs are left out: theirs is slow, and Linux may list AMX and yet refuse it.
HAS_FAST_BF16 = {"AuthenticAMD", "avx512_bf16"} <= WORDS

# Any x86 kernel quantises a product of up to 12 rows, whose time goes into fetching its weights.
needs_avx2 = pytest.mark.skipif("avx2" not in WORDS, reason="int8 would be no faster here")

# More rows, and weights that are narrow already, gain only from instructions for bytes.
needs_vnni = pytest.mark.skipif(
    WORDS.isdisjoint({"avx512_vnni", "avx_vnni"}), reason="int8 would be no faster here"
)
