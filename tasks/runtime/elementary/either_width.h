/* Macros for the headers that are written once for both types, and are included with BITS as 64 and then as 32.
 * `real` is a vector of that type, `mask` one of signed integers of its width, and `natural` one of unsigned. */
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)

#define real JOIN(f, BITS)
#define mask JOIN(i, BITS)
#define natural JOIN(u, BITS)

/* OWN(LN2) is LN2_64 or LN2_32. */
#define OWN(name) JOIN(name##_, BITS)
#define BY_WIDTH(for_64, for_32) OWN(CHOOSE)(for_64, for_32)
#define CHOOSE_64(for_64, for_32) for_64
#define CHOOSE_32(for_64, for_32) for_32

#define scalar BY_WIDTH(double, float)
#define FRACTION_BITS BY_WIDTH(52, 23)
#define BIAS BY_WIDTH(1023, 127)
/* The C library's function for the type. */
#define LIBM(name) BY_WIDTH(name, name##f)
