# PicoRV32 starts at address 0, and has its stack pointer from system.v.
        .section .init, "ax"
        .global _start
_start: call main
        ebreak  # raises `trap`, which ends the simulation
