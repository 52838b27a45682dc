/* A write that is half done for as long as its reader is traced. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int ends[2];
static char bytes[1 << 17];

int work(int n) { return n; }

static int is_traced(void) {
    char line[256];
    int tracer = 0;
    FILE *status = fopen("/proc/thread-self/status", "r");
    while (fgets(line, sizeof line, status))
        sscanf(line, "TracerPid: %d", &tracer);
    fclose(status);
    return tracer != 0;
}

static void *drain(void *unused) {
    for (int waiting = 0; !waiting; sched_yield())
        ioctl(ends[0], FIONREAD, &waiting);
    putchar(getchar()), fflush(stdout);
    putchar(getchar()), fflush(stdout);
    while (is_traced())
        sched_yield();
    while (read(ends[0], bytes, sizeof bytes) > 0) {}
    return unused;
}

int main(void) {
    pthread_t thread;
    pipe(ends);
    pthread_create(&thread, NULL, drain, NULL);
    putchar(write(ends[1], bytes, sizeof bytes) == sizeof bytes ? 'y' : 'n');
}
