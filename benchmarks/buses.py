"""Area and clock rate of a learner of 8 inputs, bare and on each bus.

python benchmarks/buses.py
"""

from perceptron_sim import synth

CORES = {"folded": "ice40-hx8k", "pipelined": "ecp5-25k"}


def main() -> None:
    print("| core | chip | bus | LUTs | flip-flops | MHz |")
    print("| --- | --- | --- | --- | --- | --- |")
    for core, target in CORES.items():
        for bus in None, "axi4-lite", "wishbone":
            size = synth(learner=True, inputs=8, core=core, bus=bus, target=target)
            figures = f"{size.luts:,} | {size.flip_flops:,} | {size.fmax_mhz:.0f}"
            print(f"| {core} | {target} | {bus or 'none'} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
