// Vitis simulates each task on a thread. One that only polls must leave its core to the others.
#ifndef COSMOTRON_THREADS_H
#define COSMOTRON_THREADS_H

#include <chrono>
#include <thread>

namespace cosmotron {

inline bool& has_moved() {
  thread_local bool moved = true;
  return moved;
}

inline void rest_if_idle() {
  if (!has_moved()) std::this_thread::sleep_for(std::chrono::microseconds(200));
  has_moved() = false;
}

}  // namespace cosmotron

#define COSMOTRON_CYCLE(depth) ::cosmotron::rest_if_idle()
#define COSMOTRON_PROGRESS() (::cosmotron::has_moved() = true)

#endif
