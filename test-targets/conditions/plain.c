/* C's values and scopes. The conditions are in plain.checks. */
#include <setjmp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define OPAQUE __attribute__((noinline))
#define ESCAPE(p) __asm__ volatile("" : : "r"(p) : "memory")
#define RETRIES 3

enum gear { REVERSE = -1, NEUTRAL, DRIVE = 200 };
struct __attribute__((packed)) status { unsigned lit : 1; int tilt : 6; uint64_t wide : 61; enum gear gear : 9; bool ok : 1; };
struct link { int weight; struct link *next; };
struct reading { float level; long double exact; __int128 huge; };
struct car {
    struct status status;
    enum gear gear;
    uint64_t metres;
    char plate[8], full[3];
    uint8_t key[4];
    short map[2][3];
    struct { union { uint16_t both; struct { uint8_t low, high; }; }; };
    const char *owner, *nobody;
    struct link *route;
    void *cargo;
    void (*horn)(void);
    struct reading reading;
    int spare[];
};

volatile int sink;
static volatile unsigned serial = 4000000000u;
_Thread_local volatile int mine = 5;

OPAQUE void honk(void) { sink++; }

OPAQUE void look(struct car *car, int first, int b, int c, int d, int e, int seventh, double ratio) {
    static volatile int looks = 70;
    ESCAPE(car);
    sink = first + b + c + d + e + seventh + (int)ratio + looks++ + mine++ + (int)serial;
}

OPAQUE void shift_left(int *values, int count) {
    for (int i = 0; i + 1 < count; i++)
        values[i] = values[i + 1];
    count = 0;
    ESCAPE(values);
}

OPAQUE int sell(struct car *car, const char *buyer) {
    strcpy(car->plate, "NEW");
    car->owner = buyer;
    car->map[1][1] = 0;
    car->route = car->route->next;
    ESCAPE(car);
    return sink & 0 ? 0 : 1;
}

struct mixed { float x, y; short tag; };
struct doubles { double a, b; };
struct tiny { char text[3]; };
struct large { int cell[9]; };
struct __attribute__((packed)) skewed { char head; int body; };
union either { float real; int whole; };

OPAQUE signed char give_char(int n) { return (signed char)n; }
OPAQUE bool give_bool(int n) { return n > 2; }
OPAQUE float give_float(float a, float b) { return a + b; }
OPAQUE long double give_long_double(int n) { return n / 2.0L; }
OPAQUE __int128 give_huge(int n) { return -((__int128)n << 100); }
OPAQUE const char *give_text(int n) { return n ? "yes" : NULL; }
OPAQUE struct mixed give_mixed(int n) { return (struct mixed){n, n / 2.0f, (short)-n}; }
OPAQUE struct doubles give_doubles(int n) { return (struct doubles){n, -n}; }
OPAQUE struct tiny give_tiny(int n) { return (struct tiny){{'a', (char)('a' + n), 0}}; }
OPAQUE struct large give_large(int n) { return (struct large){{[8] = n}}; }
OPAQUE struct skewed give_skewed(int n) { return (struct skewed){'h', n}; }
OPAQUE union either give_either(int n) { sink++; return (union either){.whole = n}; }
OPAQUE int take_structs(struct mixed small, struct large big) { small.tag = 0; big.cell[8]++; return big.cell[8] + (int)small.x; }

/* Optimised, the debug information may describe these arguments as already changed. */
OPAQUE int overwrite(int stepped, int copied, int source) { stepped++; copied = source; return stepped * copied; }

/* An optimiser may drop a result that is constant, or that nobody uses. */
OPAQUE static int always_five(void) { sink = 9; return 5; }
OPAQUE static int ignored(int n) { sink = n; return n * 7; }
OPAQUE static int used(int n) { return sink = n * 9; }

int level = 1000;

OPAQUE int scopes(int n) {
    sink = level; int level = n + 1; sink += level;
    {
        int n = level * 2;
        sink -= n;
    }
    for (int level = 0; level < 2; level++)
        honk();
    if (n) {
        int last = n * 5;
    }
    return level;
}

OPAQUE void report(int code) { sink = code; }
OPAQUE void from_left(void) { volatile int budget = 11; report(budget); sink++; }
OPAQUE void from_right(void) { volatile double padding[4] = {0}, budget = 22; report((int)(budget + padding[0])); sink++; }

/* Optimised, only the caller still knows `early` at the second call. */
OPAQUE void first_stop(int n) { sink = n + 1; }
OPAQUE void second_stop(void) { sink = 77; }
OPAQUE void journey(int early) {
    first_stop(early * 2);
    second_stop();
    sink++;
}

static inline __attribute__((always_inline)) int doubled(int half) { sink = half; return half * 2; }

static jmp_buf recovery;
OPAQUE void bail(int depth) { sink = depth; longjmp(recovery, 1); }
OPAQUE void risky(int depth) { volatile int progress = 1; bail(depth + progress); progress = 2; }

int main(void) {
    struct link end = {2, NULL}, start = {1, &end};
    static struct car car = {{1, -20, (1ull << 60) + 1, DRIVE, true}, REVERSE, UINT64_MAX, "AB 12", "xyz", {1, 0, 2, 0},
                             {{1, 2, 3}, {4, -5, 6}}, {{0x0102}}, "Zoë", NULL, .horn = honk, .reading = {0.1f, -2.5L, -1}};
    car.route = &start;
    car.cargo = &end;
    volatile int three = 3;
    int values[] = {10, 20, 30, 40};
    look(&car, three, 0, 0, 0, 0, three + 4, three / 4.0);
    shift_left(values, three + 1);
    printf("%d\n", sell(&car, "Max"));
    printf("%d %d %g %Lg", give_char(three + 250), give_bool(three), give_float(three / 30.0f, 0.2f), give_long_double(three));
    printf(" %d %s %g", (int)(give_huge(three) >> 100), give_text(three), give_doubles(three).b);
    printf(" %s %d %d\n", give_tiny(three).text, give_skewed(three).body, give_either(three).whole);
    printf("%d %d\n", take_structs(give_mixed(three), give_large(three)), always_five());
    ignored(three);
    sink = overwrite(three, three + 1, three + 2) + used(three);
    printf("%d %d %d\n", scopes(three), doubled(three), RETRIES);
    journey(41);
    from_left();
    from_right();
    if (!setjmp(recovery))
        risky(three);
}
