bin/pi: pi.c
	mkdir -p bin
	mpicc $(CFLAGS) -o $@ $<
