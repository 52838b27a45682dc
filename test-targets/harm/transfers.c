// Blocking transfers that a child's end wakes, although the program ignores SIGCHLD.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <signal.h>
#include <unistd.h>

enum { SIZE = 1 << 22 };
static unsigned char data[SIZE];

long done(long count) { return count; }
static void handler(int signal) {}

// Waits until the parent sleeps, and sends it a signal.
static void wake_parent(int signal) {
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", getppid());
    while (state != 'S') {
        FILE *file = fopen(path, "r");
        fscanf(file, "%*d %*s %c", &state);
        fclose(file);
    }
    kill(getppid(), signal);
}

static void transfer(const char *kind, int signal) {
    int ends[2], status;
    kind[0] == 'w' ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (!fork()) {
        close(ends[1]);
        unsigned char byte[1 << 16];
        long total = 0, count, wrong = 0;
        if (kind[0] == 'r') {
            write(ends[0], data, 4);
            wake_parent(signal);
            _exit(write(ends[0], data + 4, SIZE - 4) != SIZE - 4);
        }
        for (int turn = 0; (count = read(ends[0], byte, sizeof byte)) > 0; turn++, total += count) {
            wrong += memcmp(byte, data + total, count) != 0;
            if (turn < 3 && (turn == 0 || signal == SIGCHLD))
                wake_parent(signal);
        }
        _exit(wrong != 0);
    }
    close(ends[0]);
    struct iovec parts[] = {{data, 100000}, {data + 100000, 0}, {data + 100000, SIZE - 100000}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 3};
    long count = !strcmp(kind, "write")     ? write(ends[1], data, SIZE)
                 : !strcmp(kind, "writev")  ? writev(ends[1], parts, 3)
                 : !strcmp(kind, "send")    ? send(ends[1], data, SIZE, 0)
                 : !strcmp(kind, "sendmsg") ? sendmsg(ends[1], &message, 0)
                                            : recv(ends[1], data, SIZE, MSG_WAITALL);
    close(ends[1]);
    wait(&status);
    printf("%s: %s, status %d\n", kind, done(count) == SIZE ? "whole" : "short", status);
    fflush(stdout);
}

// The peer's last bytes, its hang-up and its SIGCHLD come at once.
static int receives_from_a_peer_that_ends(void) {
    int ends[2];
    char bytes[8];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (!fork()) {
        write(ends[0], data, 4);
        wake_parent(SIGCHLD);
        _exit(write(ends[0], data, 4) != 4);
    }
    close(ends[0]);
    long count = recv(ends[1], bytes, sizeof bytes, MSG_WAITALL);
    close(ends[1]);
    wait(0);
    return count == sizeof bytes;
}

int main(void) {
    for (int turn = 0; turn < 100; turn++)
        if (!receives_from_a_peer_that_ends())
            puts("the end was lost");
    for (int at = 0; at < SIZE; at++)
        data[at] = at % 251;
    const char *kinds[] = {"write", "writev", "send", "sendmsg", "recv"};
    for (int kind = 0; kind < 5; kind++)
        transfer(kinds[kind], SIGCHLD);
    signal(SIGUSR1, handler);
    transfer("write", SIGUSR1);
}
