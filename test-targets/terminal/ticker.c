/* Calls `tick` with 1, 2, 3... once for each byte of its input, or with an argument without pause.
 * At the end of its input it prints how many calls it made. */
#include <stdio.h>

long ticks;

long tick(long number) {
    long twice = 2 * number;
    ticks = number;
    return twice;
}

int main(int argc, char **argv) {
    (void)argv;
    puts("ready");
    fflush(stdout);
    for (long number = 1; argc > 1 || getchar() != EOF; number++)
        tick(number);
    printf("%ld ticks\n", ticks);
    return 0;
}
