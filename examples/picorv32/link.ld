/* One RAM at address 0. It starts as zeros, so nothing needs to clear .bss. */
SECTIONS {
    .ram 0 : { *(.init) *(.text*) *(.rodata* .srodata*) *(.data* .sdata*) *(.bss* .sbss*) }
}
