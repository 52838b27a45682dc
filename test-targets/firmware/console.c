// Opens the console by semihosting and writes to it. The requests are statements, so that probes lie on them.
#include <stdint.h>

int open_console(void) {
    const uint32_t request[] = {(uint32_t)":tt", 4, 3};
    register uint32_t r0 __asm__("r0") = 0x01;
    register const void *r1 __asm__("r1") = request;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}

int main(void) {
    const uint32_t request[] = {open_console(), (uint32_t)"hello\n", 6};
    register uint32_t r0 __asm__("r0") = 0x05;
    register const void *r1 __asm__("r1") = request;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
    return r0;
}
