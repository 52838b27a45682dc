/* Answers each line of its input, while other threads wait in calls that a tracer interrupts. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

static volatile sig_atomic_t is_ending;

static void on_signal(int signal) { is_ending = signal; }

/* Each call must end by the one signal that has a handler, and by nothing else. */
static void check(const char *call, int result) {
    if (result != -1 || errno != EINTR || !is_ending) {
        printf("%s gave %d, error %d\n", call, result, errno);
        exit(1);
    }
}

static void *poll_events(void *unused) {
    check("epoll_wait", epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1));
    return unused;
}

static void *sleep_long(void *unused) {
    check("nanosleep", nanosleep(&(struct timespec){3600, 0}, NULL));
    return unused;
}

/* The answer is flushed later, so whoever reads it knows that this has returned. */
void answer(const char *line) { fputs(line, stdout); }

int main(void) {
    pthread_t threads[2];
    char line[80];
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    pthread_create(&threads[0], NULL, poll_events, NULL);
    pthread_create(&threads[1], NULL, sleep_long, NULL);
    while (fgets(line, sizeof line, stdin)) {
        answer(line);
        fflush(stdout);
    }
    for (int index = 0; index < 2; index++) {
        pthread_kill(threads[index], SIGUSR1);
        pthread_join(threads[index], NULL);
    }
}
