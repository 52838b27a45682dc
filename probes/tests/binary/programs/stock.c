struct opaque { long secret; } the_opaque;
int stock = 7;

static int helper(int n) { return n - 1; }

int restock(int amount) { return stock += helper(amount) + the_opaque.secret; }
