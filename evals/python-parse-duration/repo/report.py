from durations import format_duration


def summary(jobs):
    return [f"{name}: {format_duration(seconds)}" for name, seconds in jobs]
