// Queries that throw while they hold a lock.
#include <cstdio>
#include <exception>
#include <mutex>
#include <vector>

struct Queue {
    std::mutex mutex;
    std::vector<int> items;

    int first() {
        std::lock_guard<std::mutex> guard(mutex);
        return items.at(0);
    }

    int first_again() {
        try {
            return first();
        } catch (...) {
            throw;
        }
    }

    int first_or_zero() {
        try {
            return first();
        } catch (const std::exception &) {
            return 0;
        }
    }

    bool push(int item) {
        std::unique_lock<std::mutex> guard(mutex, std::try_to_lock);
        return items.push_back(item), guard.owns_lock();
    }
};

int main() {
    Queue queue;
    bool was_free = queue.push(1);
    std::printf("free %d, uncaught %d, current %d\n", was_free, std::uncaught_exceptions(), !!std::current_exception());
    return was_free ? queue.first() + queue.first_again() + queue.first_or_zero() - 3 : 1;
}
