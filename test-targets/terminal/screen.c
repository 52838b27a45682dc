/* A full-screen program: it shows its terminal's size and the last byte that it read, and tries to
 * set the title and the clipboard of that terminal. `Q` ends it. */
#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

void show(const char *greeting, int key) {
    struct winsize size;
    ioctl(0, TIOCGWINSZ, &size);
    printf("%s\033[2J\033[2;3H\033(0lqk\033(B size %dx%d", greeting, size.ws_col, size.ws_row);
    printf("\033[%d;1Hlast key %d.", size.ws_row, key);
    fflush(stdout);
}

int main(void) {
    struct termios modes;
    tcgetattr(0, &modes);
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = 0;
    modes.c_cc[VTIME] = 1;
    tcsetattr(0, TCSANOW, &modes);
    printf("\033[?1049h");
    for (char key = 0; key != 'Q'; (void)!read(0, &key, 1))
        show("\033]2;stolen\a\033]52;c;c3RvbGVu\a", key);
    printf("\033[?1049lgoodbye\r\n");
    return 0;
}
