/* Macros that stand for constants. The compiler's own value of each is an argument of `see`. */
#include <limits.h>
#include <stddef.h>
#include <stdint.h>

typedef long Base;
enum mode { OFF, SLOW, FAST };
struct port { int level; };

#define TRUE ((Base)1)
#define PASS (TRUE)
#define SUM 1 + 2
#define BARE SUM * 3
#define MASK (~(1U << 3))
#define TOP (1 << 31)
#define WRAPPED ((uint8_t)0x1ff)
#define NEVER (-1UL)
#define MIXED (-7 / 2U)
#define OCTAL 010
#define NEXT (SLOW + 1)
#define GAIN (-0.1f)
#define NAME "left pump"
#define LETTER 'x'
#define NO_PORT ((struct port *)0)
#define COMPUTED (sizeof(int) * 2)
#define LOOP (LOOP + 1)
#define TWICE 1
#undef TWICE
#define TWICE 2

void see(long *whole, unsigned long never, float gain, const char *name, struct port *port) {
    (void)whole, (void)never, (void)gain, (void)name, (void)port;
}

int main(void) {
    uint8_t wrapped = WRAPPED;
    enum mode next = NEXT;
    Base whole[] = {PASS, BARE, MASK, TOP, wrapped, MIXED, OCTAL, next, INT_MIN, UINT32_MAX};
    see(whole, NEVER, GAIN, NAME, NO_PORT);
}
