/* A client of a packet link, with planted faults in how it uses its channels. */
#include <stdbool.h>
#include <stdio.h>

struct channel { int number, sent; };

static int polls;

bool link_ready(void) { return true; }
int link_quality(int *noise) { *noise = 0; return 100; }
void link_beep(void) { puts("beep"); }
void channel_open(struct channel *channel) { channel->sent = 0; }
void channel_send(struct channel *channel, int size) { channel->sent += size; }
void channel_close(struct channel *channel) { channel->sent = -1; }

int main(void) {
    struct channel control = {1, 0}, video = {2, 0};
    while (!link_ready())
        polls++;
    channel_open(&control);
    channel_open(&video);
    channel_send(&video, 900);
    channel_send(&control, 4);
    channel_close(&control);
    channel_send(&control, 8); /* after it was closed; and `video` never is */
    link_beep();
    for (int i = 0; i < 3; i++) {
        int noise = -1, quality = link_quality(&noise);
        printf("%d/%d ", quality, noise);
    }
    printf("polls=%d\n", polls);
}
