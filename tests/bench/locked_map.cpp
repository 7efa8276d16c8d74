#include "locked_map.h"

#include <map>
#include <mutex>

static std::mutex lock;
static std::map<uint64_t, uint64_t> sizes;

void locked_map_insert(uint64_t address, uint64_t size)
{
    std::lock_guard<std::mutex> guard(lock);
    sizes.emplace(address, size);
}

void locked_map_erase(uint64_t address)
{
    std::lock_guard<std::mutex> guard(lock);
    sizes.erase(address);
}
