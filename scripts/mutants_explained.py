"""The mutants that no test can or should tell from the original, by a pattern on "line | change"."""

AT_THE_THRESHOLD = "differs only where two floats are exactly equal"
LOADS_EARLY = "only loads compiled code before a run, which shows in its timing alone"

EXPLAINED = {
    "controller.gate.check": {
        r"→ (breaches|stray) -=": "only its size is used",
        r"^FARTHEST_ACTION_N .* → \d": "any large number serves",
        r"→ 1.1e-07$": "any tolerance of this order serves",
        r"^NO_PLAN .* 1 → 2$": "any negative age means no plan",
        r"(>= -ROW_TOLERANCE → .* > |<= SAME_ACTION_N → .* < |> allowance.* → .* >= )": AT_THE_THRESHOLD,
    },
    "controller.gate.gate": {
        r"^PRIORITY .* → \d": "any large number serves",
        r"→ sets.margins \+ LEAST_GIVE": "that variable takes either sign",
        r"(> .* → .* >=|<= .* → .* <) (tolerance_n|check.SAME_ACTION_N)$": AT_THE_THRESHOLD,
        r"^if episode < len.* → episode <= ": "past the last episode, `finish` does nothing",
        r"1e-06 → 1.1e-06$": "any tolerance of this order serves",
        r"^(self._load_kernels|facts, rest =|no_force_n,|[\w.]+\(.*\brest\b)": LOADS_EARLY,
        r"^self.nearest.solve\(": LOADS_EARLY,
    },
    "controller.gate.known.gate": {
        r"np.zeros\(1\).* 1 → 2$": "a flat road of any length is the same road",
        r"self._rest\[:, 0\].* 0 → 1$": "every column is zero",
        r"^lowest_n = highest_n \+ 1 .* 1 → 2$": "any window that is empty serves",
        r"^self.reset\(slice.* → pass$": "the first only prepares the call that loads compiled code",
        r"^blocks \+= 1 .*(→ blocks -= 1|1 → 2)$": "every third count is still a multiple of three",
        r"^while not scout.* → reference.next_tick < ": "a block that is left over is traced before planning",
        r"^return -1 .* 1 → 2$": "any negative number means no episode",
        r"# loads compiled code": LOADS_EARLY,
        r"(max\(\) > 1 → .* >= 1|> rules.largest_step_n .* → step_n >= .*)$": AT_THE_THRESHOLD,
    },
    "controller.gate.known.reference": {
        r"(→ 1.1e-100|>= 1e-100)$": "any tiny number serves",
        r"^BLOCK_TICKS .* 256 → 257$": "any such length serves",
        r"^self.(table = .* 1 → 2|_peaks = .* 4 → 5)$": "one more row, to spare",
    },
    "hil.loop.lifecycle": {},
    "hil.station.monitors": {
        r"\| (abs\(|now_s|self._(futile_as|missed_share|long_gaps) ).*> .* → .* >= ": AT_THE_THRESHOLD,
        r"\| self._lowest_m <= road_m <= self._highest_m → [^>]*$": AT_THE_THRESHOLD,
        r"1000.0 → 1001.0$": "below the digits of a message",
        r"→ OVERRUN_S \+ config.rate_hz": "one tick more in a mean over a thousand",
    },
    "hil.station.servo": {r"→ value (<= low|>= high)$": "at the bound, both give the bound"},
}
