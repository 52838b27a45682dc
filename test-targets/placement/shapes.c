#include <stdarg.h>
#include <stdio.h>

#define SPIN(n) while (n-- > 0) total++
#define each(item, array) for (int *item = array; *item; item++)

volatile int total;

static inline __attribute__((always_inline)) int twice(int n) {
    total += n;
    return 2 * n;
}

static inline void never_used(void) { total = 0; }

int sum(int count, ...) {
    va_list list;
    va_start(list, count);
    int result = 0;
    while (count--)
        result += va_arg(list, int);
    va_end(list);
    return result;
}

int old_style(a, b)
int a; int b;
{
    return a - b;
}

void spin(int n) {
    if (n > 9)
        return;
    SPIN(n);
}

void repeat(int n) {
    do total = twice(n); while (--n);
}

int configured(int n) {
#ifdef NEVER
    if (n > 1) {
        total = -1;
#else
    if (n > 2) {
#endif
        n++;
    }
    return n;
}

int interpret(const char *code) {
    static void *const operations[] = {&&stop, &&add};
    int result = 0;
    goto *operations[(int)*code++];
add:
    result += 3;
    goto *operations[(int)*code++];
stop:
    return result;
}

void shared_header(int n) {
    for (;;) {
        while (n % 3)
            n--;
        if (n-- < 1)
            break;
    }
}

int main(void) {
    int items[] = {1, 2, 3, 0};
    each(item, items) {
        spin(*item);
        total += old_style(*item,
                           configured(*item));
    }
    repeat(3);
    shared_header(7);
    printf("%d %d %d\n", sum(2, 3, 4), interpret("\1\1"), total);
}
