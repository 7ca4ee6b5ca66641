FROM python:3.11-slim AS build
WORKDIR /source
RUN python -m venv /opt/riskplane
COPY pyproject.toml constraints.txt README.md ./
COPY riskplane riskplane
COPY app app
COPY models models
COPY migrations migrations
RUN /opt/riskplane/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
# LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 riskplane
COPY --from=build /opt/riskplane /opt/riskplane
ENV PATH=/opt/riskplane/bin:$PATH \
    NUMBA_CACHE_DIR=/home/riskplane/.cache/numba \
    PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/riskplane
EXPOSE 8000
ENTRYPOINT ["riskplane"]
CMD ["serve", "--host", "0.0.0.0"]
