// Collections, real types, locks and floats.
#include <atomic>
#include <cmath>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <thread>
#include <vector>

struct Named { virtual ~Named() = default; int tag = 1; };
struct Shape { virtual ~Shape() = default; };
struct Circle : Named, Shape { int radius = 3; };
struct Ring : Circle { int hole = 2; };
struct Solid : virtual Shape { int depth = 5; };
struct Cube : Named, Solid {};
namespace { template <class T> struct Box : Shape { T side = 4; }; }
struct Robot { int charge; float speed; };

std::vector<Robot> robots{{50, 2.0f}, {10, NAN}};
std::vector<std::vector<int>> rows{{1, 2}, {}, {3}};
std::map<int, int> slots{{1, 10}, {2, 20}};
std::set<int> none;
char word[8] = "abc";
int level = 7;
std::vector<std::unique_ptr<Shape>> shapes;
Shape *missing;
std::function<void()> on_done, on_error = [] {};
std::mutex mine, theirs, nobodys;
std::recursive_mutex again;
std::shared_mutex written, shared, unused;
pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER;

void update(std::unique_lock<std::mutex> &guard, std::unique_lock<std::mutex> &deferred) {
    slots[2] += guard.owns_lock() + deferred.owns_lock();
    robots[0].charge--;
}

void draw(const Shape &shape) { std::printf("%d\n", dynamic_cast<const Circle *>(&shape) != nullptr); }

void show(int key, int value) { std::printf("%d %d\n", key, value); }

int main() {
    shapes.emplace_back(new Circle);
    shapes.emplace_back(new Ring);
    shapes.emplace_back(new Cube);
    shapes.emplace_back(new Box<int>);
    std::thread([] { theirs.lock(); }).join();
    std::unique_lock guard(mine), deferred(nobodys, std::defer_lock);
    std::scoped_lock others(again, written);
    std::shared_lock reading(shared);
    pthread_mutex_lock(&plain);
    update(guard, deferred);
    draw(Ring());
    for (const auto &[key, value] : slots) {
        show(key, value);
    }
}
