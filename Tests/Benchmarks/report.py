"""The table that the measurements print."""

import statistics


def heading():
    print(f"{'':40} {'Median':>11}   {'Range':18} Samples", flush=True)


def report(title, samples, unit, scale):
    median, low, high = (scale * pick(samples) for pick in [statistics.median, min, max])
    print(f"{title:40} {median:8.1f} {unit}   {f'{low:.1f} to {high:.1f}':18} {len(samples):7}", flush=True)
