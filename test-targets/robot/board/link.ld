/* The addresses and HEADER come from the build script. The sizes are those of the smallest board. */
MEMORY {
    FLASH (rx) : ORIGIN = IMAGE_START, LENGTH = 255K
    STORE (rx) : ORIGIN = IMAGE_STORED_AT, LENGTH = 255K
    RAM (rwx) : ORIGIN = RAM_START, LENGTH = 16K
}

ENTRY(Reset_Handler)
stack_top = ORIGIN(RAM) + LENGTH(RAM);

SECTIONS {
    .text : {
        . += HEADER;
        LONG(stack_top)
        KEEP(*(.vectors))
        *(.text .text.*)
        . = ALIGN(4);
    } > FLASH AT > STORE
    .rodata : ALIGN(8) { *(.rodata .rodata.*) . = ALIGN(4); } > FLASH AT > STORE
    .ARM.exidx : { *(.ARM.exidx .ARM.exidx.*) } > FLASH AT > STORE

    .data : ALIGN(4) {
        data_start = .;
        KEEP(*(.data.SystemCoreClock))
        *(.ramfunc .data .data.*)
        . = ALIGN(4);
        data_end = .;
    } > RAM AT > STORE
    data_image = LOADADDR(.data);

    .bss (NOLOAD) : ALIGN(4) {
        bss_start = .;
        *(.bss .bss.* COMMON)
        . = ALIGN(4);
        bss_end = .;
    } > RAM
}
