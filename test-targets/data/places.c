/* Statics and objects that are written in many ways. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define OWN __attribute__((noinline))
enum { HIGHEST = 80 };
enum mode { IDLE, RUNNING, STOPPED };

struct motor { volatile int duty, turns; };
struct motor motor;
volatile int limit = 95, level;
volatile enum mode mode;
volatile struct { unsigned ready : 1, gear : 3; int trim : 9; } flags;
volatile struct { long least, middle, most; } range = {1, 2, 3};
char name[8] = "ada";
static volatile int count;
volatile size_t three = 3;
_Thread_local int own;
long many[5];
void count_elsewhere(void);

OWN void set_duty(int duty) { motor.duty = duty > HIGHEST ? HIGHEST : duty; }
OWN void boost(struct motor *m) {
    m->duty = 95;
    m->duty = 80;
}
OWN void on_signal(int number) { motor.duty = number; }
OWN void pump_start(struct motor *pump) { pump->duty = 1; }
OWN void pump_stop(struct motor *pump) { printf("%d\n", pump->turns); }
OWN void release(void *memory) { printf("%d\n", memory != NULL); }
OWN void shift(int gear) { flags.gear = gear; }
OWN void rename_it(void) { memcpy(name, "bob", three), puts(name); }
OWN int bump(void) { return ++level; }

static void *deaf(void *m) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    boost(m);
    pthread_sigmask(SIG_BLOCK, NULL, &all);
    printf("still blocked: %d\n", sigismember(&all, SIGTRAP));
    return NULL;
}

__attribute__((constructor)) OWN static void early(void) { motor.turns = 1; }

int main(void) {
    for (int i = 0; i < 40; i++) set_duty(i * 20), motor.turns++;
    pthread_t thread;
    pthread_create(&thread, NULL, deaf, &motor);
    pthread_join(thread, NULL);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    fflush(stdout);
    if (fork() == 0) motor.turns++, motor.duty = 81, _exit(0);
    wait(NULL);
    motor.turns++;
    limit = 10;

    mode = RUNNING, mode = STOPPED, mode = IDLE, mode = STOPPED;
    shift(2);
    flags.ready = 1;
    shift(2);
    flags.trim = -200;
    shift(5);
    range.most = 9, range.middle = 10;
    rename_it();
    count = 1, count_elsewhere();

    int ends[2], high = 500;
    bump();
    if (pipe(ends) || write(ends[1], &high, sizeof high) < 0) return 1;
    if (read(ends[0], (void *)&level, sizeof level) < 0) return 1;
    level = 2;

    struct motor *pumps = calloc(2, sizeof *pumps);
    pump_start(&pumps[0]), pump_start(&pumps[1]);
    pumps[0].duty = pumps[1].duty = 2;
    pump_stop(&pumps[0]);
    release(&pumps[1]);
    pumps[0].duty = 99;
    pump_stop(&pumps[1]);
    release(&pumps[0]);
    pumps[1].duty = 98;
    return own + many[0];
}
