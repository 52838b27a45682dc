/* Calls with a time-out, which a traced thread is woken from by signals that it ignores. Those
 * never cease, so a time-out that began afresh each time would never end. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { LIMIT_MS = 300 };

double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

void report(const char *call, double start, long result) {
    int error = result < 0 ? errno : 0;
    /* The kernel counts a socket's time-out in ticks of up to 10 ms. */
    printf("%s gave %ld, error %d, early %d\n", call, result, error, now_ms() - start < LIMIT_MS - 10);
}

int main(void) {
    pid_t parent = getpid(), child = fork();
    while (child == 0 && kill(parent, SIGWINCH) == 0)
        usleep(LIMIT_MS * 1000 / 10);
    if (child == 0)
        return 0;

    int pair[2];
    static char bytes[1 << 16];
    struct timeval limit = {0, LIMIT_MS * 1000};
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(pair[0], SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    double start = now_ms();
    report("recv", start, recv(pair[0], bytes, 1, 0));
    while (send(pair[0], bytes, sizeof bytes, MSG_DONTWAIT) > 0) {}
    start = now_ms();
    report("write", start, write(pair[0], bytes, 1));
    start = now_ms();
    report("epoll_wait", start, epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, LIMIT_MS));
    kill(child, SIGKILL);
}
