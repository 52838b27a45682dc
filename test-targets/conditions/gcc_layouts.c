// Layouts that only gcc has.

#define BIG_ENDIAN_STRUCT struct __attribute__((scalar_storage_order("big-endian")))

BIG_ENDIAN_STRUCT header {
    unsigned short length;
    unsigned char version : 4, words : 4;
    unsigned char hops;
    unsigned short ports[2];
    enum kind { PING = 1, PONG = 1 << 24 } kind;
    float share;
} header = {256, 4, 5, 64, {1, 2}, PING, 0.5f};

BIG_ENDIAN_STRUCT only_enums {
    enum kind kind;
} only_enums = {PING};

int main(void) {}
