// Readies the threads, without stalls that would double the time of a short job.
#pragma once

namespace quadnet::cli {

/// Does nothing unless OpenMP's default is to use every core, and `asked` leaves that in place.
void start_threads(int asked);

/// Spares the calling thread's next allocations most of their page faults.
void use_huge_pages();

}  // namespace quadnet::cli
