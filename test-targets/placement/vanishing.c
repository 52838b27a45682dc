// Calls that an optimiser removes, moves, merges or inlines to nothing, and some that it keeps.
// A comment with `@` stands where a node starts, and a copy of the program counts there.
#include <stdio.h>
#define CALLED __attribute__((noinline))
#define ALONE __attribute__((noinline, noipa))
#define LOG(level, code) log_by_macro(level, code)
#define LARGER(a, b) ((a) > (b) ? (a) : (b))
#define REPORT(level, code) \
    printf("[%d] ", level); printf("code %d ", code); printf("(%x) ", code); \
    printf("module %d ", code >> 8); printf("item %d\n", code & 255)
volatile int REG, input = 1;
int count;

CALLED void out(int value) { /*@out*/ REG = value; }
CALLED void to_millivolts(int raw, int *result) { /*@to_millivolts*/ *result = raw * 3300 / 4096; }
CALLED void to_amperes(int raw, int *result) { /*@to_amperes*/ *result = raw * 70 / 4096; }
CALLED void to_kelvin(int raw, int *result) { /*@to_kelvin*/ *result = raw + 273; }
CALLED void to_watts(int raw, int *result) { /*@to_watts*/ *result = raw * raw / 4096; }
CALLED void measure(int battery, int spare) {
    int used, unused, current, heat, power;
    to_millivolts(battery, &used);
    to_millivolts(spare, &unused);
    to_amperes(battery, &current);
    for (int i = 0; i < 3; i++) { /*@overwritten*/ to_kelvin(battery + i, &heat); }
    to_watts(battery, &power);
#ifdef QUIET
    to_watts(spare, &power);
#endif
    out(used + current + heat + power);
}

static int offset(int raw) { /*@offset*/ return raw / 7 - 5; }
CALLED static int to_percent(int raw) { /*@to_percent*/ return raw * 100 / 4096; }
CALLED static int charge(int raw) { /*@charge*/ return to_percent(raw) - offset(raw); }
CALLED void tick(int raw, int is_shown) {
    int level = charge(raw);
    if (is_shown) out(level);
}

CALLED int clipped(int level) { /*@clipped*/ return level > 9 ? 9 : level; }
void log_at(int level, int code) {
    /*@log_at*/ if (level < 2) return;
    REPORT(level, code);
    /*@logged*/ out(1);
}
void log_by_macro(int level, int code) {
    /*@log_by_macro*/ if (level < 1) return;
    REPORT(level, code);
    out(2);
}
CALLED static void log_apart(int level, int code) {
    /*@log_apart*/ if (level < 3) return;
    REPORT(level, code);
}
void trace(int level, int code) {
    /*@trace*/ if (level < 2) return;
    REPORT(level + 1, code);
}
static inline void trace_twice(int level) { trace(level, 1); trace(level, 2); }
static inline void trace_quietly(void) { trace_twice(-1); }
static inline int is_wanted(int level) { /*@is_wanted*/ return level > 2; }
void dump(int level, int code) {
    if (!is_wanted(level)) return;
    REPORT(level + 2, code);
}
CALLED void warn(int level) {
    /*@warn*/ if (level > 1) out(level + 7);
}
CALLED void work(int n) {
    log_at(n & 3, n);
    LOG(n & 3, n);
    log_apart(n & 3, n);
    log_apart(-1, n);
#ifdef QUIET
    warn(0);
#else
    warn(n);
#endif
    trace(n, n);
    dump(n, n);
    if (n == 2) {
        log_at(-1, n);
        LOG(-1, n);
        trace_quietly();
        dump(-1, n);
    }
    out(LARGER(clipped(n), 1));
}

CALLED int square(int n) { /*@square*/ return n * n; }
CALLED int cube(int n) { /*@cube*/ return n * n * n; }
CALLED void unrolled(int n) {
    int sum = 0, last = 0;
    for (int i = 0; i < 3; i++) sum += square(n + i);
    for (int i = 0; i < 3; i++) last = cube(n + i);
    out(sum + last);
}

CALLED static int calibrated(int raw) { /*@calibrated*/ return raw * 5 + 1; }
static const struct { int (*convert)(int); } driver = {calibrated};
CALLED void convert_both(int raw) {
    driver.convert(raw + 9);
    out(driver.convert(raw));
}

CALLED void route(int kind, int value) {
    switch (kind) {
    case 0:
        count++;
        out(value);
        break;
    case 1:
        count += 2;
    case 2:
        out(value + 1);
        /*@first_tail*/ REG = 2;
        break;
    case 3:
        REG = 3;
        /*@second_tail*/ REG = 2;
        break;
    default:
        out(0);
    }
    count ^= 1;
}

CALLED int sample(int range) { return REG = (REG + 1) % range; }
CALLED void drain(int first) {
    int last = first + 7;
#ifdef QUIET
    if (sample(7) > 9) { out(9); count = 9; }
#endif
    { again: /*@loop*/ while (sample(7) > 4) input = 1;
    if (sample(7) < 3) goto again; }
    if (sample(7) > 1) out(last);
}

CALLED void notify(int flags) { printf("%d %d\n", flags, REG); }
CALLED void interrupt(int flags) {
    if (flags & 1) {
        REG = 1;
    } else if (flags & 2) {
        REG = 2;
    }
    /*@tail_call*/ notify(flags);
}

static void log_by_pointer(int level, int code) {
    /*@log_by_pointer*/ if (level < 2) return;
    REPORT(level + 3, code);
}
static const struct { void (*log)(int, int); } logger = {log_by_pointer};
void (*volatile any_logger)(int, int) = log_by_pointer;
CALLED void log_both(int n) {
    any_logger(n, n);
    logger.log(-1, n);
}

static void log_deep(int level, int code) {
    /*@log_deep*/ if (level < 2) return;
    REPORT(level + 4, code);
}
#define UNLESS(bit) if (flags & bit) REG = bit
static inline __attribute__((always_inline)) void filter(int flags, int level) {
    UNLESS(1); UNLESS(2); UNLESS(4); UNLESS(8); UNLESS(16); UNLESS(32); UNLESS(64); UNLESS(128);
    log_deep(level, flags);
}
CALLED void filter_both(int n) {
    filter(n, n);
    filter(0, -1);
}

static void set_mode(int mode) {
    /*@set_mode*/ REG = 7;
    if (mode == 0) return;
    REPORT(mode + 5, count);
    REPORT(mode + 6, count);
}
CALLED void reset_mode(int n) {
    if (n & 1) {
        out(1);
        set_mode(0);
    } else {
        notify(2);
        REG = 7;
    }
}

static void set_speed(int speed) {
    /*@set_speed*/ REG = 8;
    if (speed == 0) return;
    REPORT(speed + 7, count);
    REPORT(speed + 8, count);
}
static const struct { void (*set)(int); } motor = {set_speed};
void (*volatile any_setter)(int) = set_speed;
CALLED void stop_motor(int n) {
    if (n & 1) {
        out(1);
        motor.set(0);
    } else {
        notify(2);
        REG = 8;
    }
}

#define HAS_FAN 1
#define ALARM notify(4)
#define alarm_fan notify
static const struct { void (*alarm)(int); } fan = {notify};
CALLED void alarm_in_case(int kind) {
    switch (kind) {
    case 0:
        /*@beside_case*/ notify(4);
        break;
    case 1:
        out(1);
        break;
#if HAS_FAN
    case 3:
        notify(4);
        break;
#endif
    }
    out(kind);
}
CALLED void alarm_in_if(int kind) {
    switch (kind) {
    case 0:
        /*@beside_if*/ notify(4);
        break;
    case 1:
        out(1);
        break;
    case 3:
#if HAS_FAN
        notify(4);
#endif
        break;
    }
    out(kind);
}
CALLED void alarm_by_macro(int kind) {
    switch (kind) {
    case 0:
        /*@beside_macro*/ notify(4);
        break;
    case 1:
        out(1);
        break;
    case 3:
        ALARM;
    }
    out(kind);
}
CALLED void alarm_by_alias(int kind) {
    switch (kind) {
    case 0:
        /*@beside_alias*/ notify(4);
        break;
    case 1:
        out(1);
        break;
    case 3:
        alarm_fan(4);
    }
    out(kind);
}
CALLED void alarm_by_table(int kind) {
    switch (kind) {
    case 0:
        /*@beside_table*/ notify(4);
        break;
    case 1:
        out(1);
        break;
    case 3:
        fan.alarm(4);
    }
    out(kind);
}

static void flush_if(int n) { if (n & 1) out(n); }
CALLED void transmit(int n) {
    flush_if(n);
    /*@after_inlined_branch*/ notify(n);
}

struct header { int length, kind; } last;
CALLED static void fill(struct header *header, int length) { /*@fill*/ header->length = length; header->kind = 2; }
CALLED void fill_both(int n) {
    struct header unused;
    fill(&unused, -1);
    fill(&last, n);
}

CALLED int look_up(int n) __attribute__((pure));
int look_up(int n) { /*@look_up*/ count++; return n * n; }
CALLED int look_up_twice(int n) {
    int sum = 0;
    for (int i = 0; i < n; i++) sum += input;
    return sum + look_up(n) + look_up(n);
}

CALLED int page_of(const int *size, int n) { /*@page_of*/ return n / *size * *size + 2; }
CALLED void check_page(const int *size, int n) {
    if (!(count & 1) && page_of(size, n) != n) notify(5);
    if ((count & 1) && page_of(size, n) == n) notify(6);
}
CALLED int weigh(int n) { /*@weigh*/ return n * 7 + count; }
CALLED void weigh_again(int n) {
    int before = weigh(n), same = n;
    if (n & 2) notify(before);
    out(before + weigh(same));
}

CALLED void show(double value) { printf("%f\n", value); }
CALLED void show_sum(const double *parts, int is_exact) {
    if (!is_exact) {
        show(parts[0] + parts[1]);
    } else {
        /*@beside_namesake*/ show(parts[0]);
    }
}
#ifdef AS_PLUGIN
#define show host->show
#endif

struct tree { struct tree *left; int height, flags; } leaf, root;
CALLED void attach(struct tree *to, struct tree *left) {
    if (left) {
        to->left = left;
        to->flags |= left->flags;
        to->height = left->height + 1;
    } else {
        /*@sunk_store*/ to->height = 1;
    }
    if (to->flags) notify(to->height);
}

#define ATTRIBUTE(name) __attribute__((name))
#define DECLARE(name) int name(int) __attribute__((pure))
CALLED ATTRIBUTE(pure) int by_argument(int);
DECLARE(by_declaring_macro);
int by_argument(int n) { /*@by_argument*/ REG = 1; return n + 1; }
CALLED int by_declaring_macro(int n) { /*@by_declaring_macro*/ REG = 2; return n + 2; }
CALLED int look_up_often(int n) {
    int sum = 0;
    for (int i = 0; i < input + 2; i++) sum += by_argument(n) + by_declaring_macro(n);
    return sum;
}

struct device { int is_ready, state, errors; };
static inline void go_offline(void) { /*@go_offline*/ notify(7); }
ALONE void show_device(struct device *device) {
    if (device && device->is_ready == 0) {
        /*@threaded_arm*/ notify(8);
    } else if (device) {
        out(1);
    } else {
        notify(8);
    }
}
ALONE void check_device(struct device *device) {
    if (device && device->is_ready == 0)
        go_offline();
    else if (device)
        out(2);
    else
        notify(7);
}

ALONE void poll_device(struct device *device, int cause) {
    if (device && device->is_ready) {
        /*@joined_arm*/ notify(9);
    } else if (!device || cause == 2) {
        notify(9);
    }
    if (cause & 1) out(3);
}
ALONE void count_errors(struct device *device, int kind, int turns) {
    for (int turn = 0; turn < turns; turn++) {
        if (kind == 1) {
            /*@twin_in_loop*/ device->errors++;
            continue;
        } else if (kind > 2) {
            REG = kind;
            continue;
        }
        device->errors++;
    }
}

int gear;
static void shift(int to) { gear = to; }
ALONE void choose_gear(int load, int wanted) {
    if (wanted == 1) {
        notify(load);
        /*@beside_store*/ shift(2);
    } else if (wanted == 2) {
        notify(load);
        gear = 2;
    } else
        shift(3);
}

static void set_state(struct device *device, int state) { device->state = state; }
ALONE int wake(struct device *device, int cause) {
    if (!device->is_ready) {
        set_state(device, 1);
        notify(cause);
    } else if (cause & 1) {
        if (!device->is_ready)
            device->errors++;
    }
    /*@after_join*/ set_state(device, 1);
    return 0;
}

int tone;
__attribute__((noipa)) void set_tone(int wanted) { /*@set_tone*/ tone = wanted; }
void (*volatile any_tone)(int) = set_tone;
int rate;
CALLED void set_rate(int wanted) { /*@set_rate*/ rate = wanted; }

int main(void) {
    for (int n = 0; n < 4 * input; n++) {
        measure(n, 5000 + n);
        tick(n, n & 1);
        work(n);
        unrolled(n);
        convert_both(n);
        route(n, n);
        drain(n);
        interrupt(n);
        alarm_in_case(n);
        alarm_in_if(n);
        alarm_by_macro(n);
        alarm_by_alias(n);
        alarm_by_table(n);
        transmit(n);
        fill_both(n);
        out(look_up_twice(n));
        out(look_up_often(n));
        check_page(&last.kind, n);
        weigh_again(n);
        struct device device = {n & 1};
        show_device(n ? &device : NULL);
        check_device(n ? &device : NULL);
        choose_gear(n, n);
        poll_device(n ? &device : NULL, n);
        count_errors(&device, n, 2);
        wake(&device, n);
        any_tone(n);
        set_tone(9);
        tone = 0;
        set_rate(n);
        set_rate(n);
        show_sum((double[]){n, 0.5}, n == 3);
        attach(&root, n ? &leaf : NULL);
        stop_motor(n);
        any_setter(n);
        log_both(n);
        filter_both(n);
        reset_mode(n);
        set_mode(n);
        set_mode(input);
    }
    return 0;
}
