# Build from the repository's root: docker build -f docker/Dockerfile -t fairsieve .
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/fairsieve \
    && /opt/fairsieve/bin/pip install --no-cache-dir --constraint /source/constraints.txt \
        "/source[dask,postgres,s3,sftp]"

FROM python:3.11-slim
# LightGBM needs OpenMP.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home --uid 1000 fairsieve && install -d -o fairsieve /state /data /app
COPY --from=build /opt/fairsieve /opt/fairsieve
COPY --chown=fairsieve prefect.yaml /app/
ENV PATH=/opt/fairsieve/bin:$PATH FAIRSIEVE_HOME=/state
USER fairsieve
WORKDIR /data
VOLUME /state
CMD ["fairsieve", "--help"]
