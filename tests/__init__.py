from hearthcast.stream.process.threads import keep_idle_threads_still

keep_idle_threads_still()
