"""Prints the version, and each back end with its devices or the reason that it is unavailable."""

import fermidet


def _describe(back_end: str) -> list[str]:
    try:
        count = fermidet.device_count(back_end)
        devices = ["cpu"] if back_end == "cpu" else [f"{back_end}:{ordinal}" for ordinal in range(count)]
        return [f"{device}: {fermidet.describe_device(device)}" for device in devices]
    except (RuntimeError, ValueError, MemoryError) as error:
        return [f"{back_end}: unavailable: {error}"]


def _main() -> None:
    print(f"fermidet {fermidet.__version__}")
    for back_end in ("cpu", "cuda", "hip", "sycl"):
        print(*_describe(back_end), sep="\n")


if __name__ == "__main__":
    _main()
