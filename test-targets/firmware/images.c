/* What a linker or a signing tool does to an image. With -DLARGE it takes long to compare, and with
 * -DSETTINGS it has a few bytes in each of two pages far behind the rest. */
#include "board.h"

const uint32_t checksum = 0xc0dec0de;

/* Only dropped functions use it. */
static uint32_t watchdog_enabled;

void watchdog_enable(void) {
    watchdog_enabled = 1;
}

int watchdog_is_on(void) {
    return watchdog_enabled;
}

#ifdef LARGE
const uint8_t table[64 * 1024] = {1};
#elif defined SETTINGS
const uint32_t table[257] __attribute__((section(".settings"))) = {7, [256] = 9};
#endif

int is_signed(void) {
    return *(const volatile uint32_t *)&checksum == 0x11223344;
}

int main(void) {
#if defined LARGE || defined SETTINGS
    __asm__ volatile("" : : "r"(table));
#endif
    is_signed();
    return 0;
}
