/* The ways in which Arm's procedure call standard returns a value. */
#include "board.h"

struct bytes { int8_t a, b, c; };
struct words { int32_t a, b; };
struct floats { float a, b, c; };
struct doubles { double a, b; };
struct holder { const char *name; struct words *words; };

struct bytes give_bytes(int n) { return (struct bytes){1, 2, -n}; }
struct words give_words(int n) { return (struct words){n, -n}; }
struct floats give_floats(int n) { return (struct floats){1, 2, n}; }
struct doubles give_doubles(int n) { return (struct doubles){0.5, n}; }
double mix(float a, double b) { return a + 2 * b; }
void hold(struct holder *holder) { (void)holder; }

int main(void) {
    struct words words = give_words(3);
    hold(&(struct holder){"chip", &words});
    board_print_number(give_bytes(3).c + (int)(give_floats(3).c + give_doubles(3).b + mix(1, 0.5)));
    return 0;
}
