// Starts OpenMP's threads without a stall that would double the time of a short job.
#pragma once

namespace quadnet::cli {

/// Does nothing unless OpenMP's default is to use every core, and `asked` leaves that in place.
void start_threads(int asked);

}  // namespace quadnet::cli
