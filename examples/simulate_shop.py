"""Writes shop.csv: a simulated log of customers who browse in bursts, sometimes buy, and leave."""

from pathlib import Path

import numpy as np
import pandas as pd

MINUTE, DAY = 60, 86_400
# After each type: (probability, next type, median gap). The rest of the probability is leaving.
AFTER = {
    "visit": [(0.85, "view", MINUTE / 2), (0.13, "visit", 6 * DAY)],
    "view": [(0.5, "view", MINUTE), (0.2, "cart", 3 * MINUTE), (0.28, "visit", 3 * DAY)],
    "cart": [(0.6, "buy", 5 * MINUTE), (0.2, "view", MINUTE), (0.2, "visit", DAY)],
    "buy": [(0.1, "return", 5 * DAY), (0.8, "visit", 12 * DAY)],
    "return": [(0.5, "visit", 20 * DAY)],
}


def simulate(customers=300, days=120, seed=0):
    random, rows = np.random.default_rng(seed), []
    for customer in range(customers):
        time, event = random.uniform(0, days * DAY / 2), "visit"
        while time < days * DAY:
            rows.append((f"c{customer:03}", round(time), event))
            chances = np.cumsum([chance for chance, _, _ in AFTER[event]])
            if (choice := np.searchsorted(chances, random.random())) == len(chances):
                break
            _, event, median = AFTER[event][choice]
            time += median * random.lognormal(sigma=0.7)
    log = pd.DataFrame(rows, columns=["customer", "timestamp", "event"])
    log["timestamp"] = pd.to_datetime(log["timestamp"], unit="s", origin="2026-01-01")
    return log.sort_values("timestamp", kind="stable")


if __name__ == "__main__":
    simulate().to_csv(Path(__file__).with_name("shop.csv"), index=False)
