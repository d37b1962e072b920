// The velocities are those of the cube of 27 whose square is at most LONGEST.
extern "C" __global__ void twin(View<1> old, View<1> now, int n) {
    THREAD(old.len);
    Place p(i, n);
    R f[27], rho = 0, u[3] = {};
    int q = 0;
    UNROLL for (int k = 0; k < 27; ++k) {
        int c[] = {k % 3 - 1, k / 3 % 3 - 1, k / 9 - 1};
        if (c[0] * c[0] + c[1] * c[1] + c[2] * c[2] > LONGEST) continue;
        rho += f[k] = old.at<R>(0, p(-c[0], -c[1], -c[2]), q++);
        UNROLL for (int a = 0; a < 3; ++a) if (c[a]) u[a] += c[a] * f[k];
    }
    UNROLL for (int a = 0; a < 3; ++a) u[a] *= 1 / rho;
    R rest = 1 - R(1.5) * (u[0] * u[0] + u[1] * u[1] + u[2] * u[2]);
    const R weights[] = WEIGHTS;
    q = 0;
    UNROLL for (int k = 0; k < 27; ++k) {
        int c[] = {k % 3 - 1, k / 3 % 3 - 1, k / 9 - 1}, square = c[0] * c[0] + c[1] * c[1] + c[2] * c[2];
        if (square > LONGEST) continue;
        R cu = 3 * (c[0] * u[0] + c[1] * u[1] + c[2] * u[2]);
        now.at<R>(0, i, q++) = f[k] + R(1.25) * (weights[square] * rho * (rest + cu + R(0.5) * cu * cu) - f[k]);
    }
}
