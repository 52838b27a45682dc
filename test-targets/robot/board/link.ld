/* FLASH_START and RAM_START come from the build script. The sizes are those of the smallest board. */
MEMORY {
    FLASH (rx) : ORIGIN = FLASH_START, LENGTH = 256K
    RAM (rwx) : ORIGIN = RAM_START, LENGTH = 16K
}

ENTRY(Reset_Handler)
stack_top = ORIGIN(RAM) + LENGTH(RAM);

SECTIONS {
    .text : {
        LONG(stack_top)
        KEEP(*(.vectors))
        *(.text .text.*)
        . = ALIGN(4);
    } > FLASH
    .rodata : { *(.rodata .rodata.*) . = ALIGN(4); } > FLASH
    .ARM.exidx : { *(.ARM.exidx .ARM.exidx.*) } > FLASH

    .data : ALIGN(4) {
        data_start = .;
        KEEP(*(.data.SystemCoreClock))
        *(.ramfunc .data .data.*)
        . = ALIGN(4);
        data_end = .;
    } > RAM AT > FLASH
    data_image = LOADADDR(.data);

    .bss (NOLOAD) : ALIGN(4) {
        bss_start = .;
        *(.bss .bss.* COMMON)
        . = ALIGN(4);
        bss_end = .;
    } > RAM
}
