/* One thread is kept at probes while the others take their time, or none at all. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int done;

void sample(void) {}
void ask(void) {}
void answer(void) {}
void begin(void) {}
void end(void) {}

static void *sensor(void *unused) {
    while (!done)
        sample();
    return unused;
}

/* Late on any machine. */
void dawdle(void) { usleep(300 * 1000); }

/* A few microseconds alone, and far longer at breakpoints. */
void hurry(void) {
    for (int i = 0; i < 5000; i++)
        sample();
}

int main(void) {
    begin(), hurry(), end();
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], 0, sensor, 0);
    ask(), dawdle(), answer();
    done = 1;
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], 0);
}
