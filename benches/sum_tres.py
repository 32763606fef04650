"""What an operator would write in place of us: each TRES times its seconds, by account and user."""
import csv
import sys
from collections import defaultdict

UNITS = {"K": 1 / 1024, "M": 1, "G": 1024, "T": 1024 * 1024}

sums = defaultdict(float)
with open(sys.argv[1], newline="") as dump:
    for row in csv.DictReader(dump, delimiter="|"):
        seconds = int(row["ElapsedRaw"])
        for item in row["AllocTRES"].split(","):
            name, amount = item.split("=")
            amount = float(amount[:-1]) * UNITS[amount[-1]] if amount[-1] in UNITS else int(amount)
            sums[row["Account"], row["User"], name] += amount * seconds
print(f"{sum(seconds for (_, _, name), seconds in sums.items() if name == 'cpu') / 3600:.6f}")
