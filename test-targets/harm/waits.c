/* Calls with a time-out, which a traced thread is woken from by signals that it ignores. Those
 * never cease, so a time-out that began afresh each time would never end. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <termios.h>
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

void use_a_serial_port(void) {
    int far = posix_openpt(O_RDWR | O_NOCTTY);
    unlockpt(far);
    int port = open(ptsname(far), O_RDWR | O_NOCTTY);
    struct termios settings;
    char frame[8];
    tcgetattr(port, &settings);
    cfmakeraw(&settings);
    settings.c_cc[VMIN] = 0, settings.c_cc[VTIME] = LIMIT_MS / 100;
    tcsetattr(port, TCSANOW, &settings);
    double start = now_ms();
    report("a timed read", start, read(port, frame, sizeof frame));

    settings.c_cc[VMIN] = sizeof frame, settings.c_cc[VTIME] = 0;
    tcsetattr(port, TCSANOW, &settings);
    start = now_ms();
    if (!fork())
        write(far, "half", 4), usleep(LIMIT_MS * 1000), write(far, "full", 4), _exit(0);
    report("a frame", start, read(port, frame, sizeof frame));
}

/* A listener whose queue is full does not answer. */
void connect_in_vain(struct timeval limit) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM, 0), late = socket(AF_INET, SOCK_STREAM, 0);
    bind(listener, &address, sizeof address);
    getsockname(listener, &address, &(socklen_t){sizeof address});
    listen(listener, 0);
    connect(socket(AF_INET, SOCK_STREAM, 0), &address, sizeof address);
    setsockopt(late, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    double start = now_ms();
    report("connect", start, connect(late, &address, sizeof address));
}

void await_a_ring(void) {
    int ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    struct timespec limit = {0, LIMIT_MS * 1000000};
    struct io_uring_getevents_arg argument = {.ts = (long)&limit};
    int flags = IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG;
    double start = now_ms();
    report("a ring", start, syscall(SYS_io_uring_enter, ring, 0, 1, flags, &argument, sizeof argument));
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
    write(pair[1], bytes, 1);
    start = now_ms();
    report("half of a recv", start, recv(pair[0], bytes, 2, MSG_WAITALL));
    while (send(pair[0], bytes, sizeof bytes, MSG_DONTWAIT) > 0) {}
    start = now_ms();
    report("write", start, write(pair[0], bytes, 1));
    start = now_ms();
    report("epoll_wait", start, epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, LIMIT_MS));
    use_a_serial_port();
    connect_in_vain(limit);
    await_a_ring();
    kill(child, SIGKILL);
}
