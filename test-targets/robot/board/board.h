/* What every board offers: a timer interrupt, sleep, and a console by semihosting. */
#pragma once
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

extern uint32_t SystemCoreClock;

/* Calls SysTick_Handler so many times a second. */
void board_start_timer(uint32_t hertz);
void board_sleep(void);

/* These need a debugger: without one, semihosting is a HardFault. */
void board_print(const char *text);
void board_print_number(uint32_t number);
_Noreturn void board_exit(int status);
