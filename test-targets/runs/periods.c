/* A loop that misses a beat, and then waits for ever. */
#include <unistd.h>

void kick(void) {}
void save(int microseconds) { usleep(microseconds); }
void hang(void) { pause(); }

int main(void) {
    for (int turn = 0; turn < 4; turn++)
        kick(), save(turn == 2 ? 600000 : 30000);
    alarm(1);
    hang();
}
